/* Reads loaded libraries through the public part of struct link_map, their dynamic sections and
 * dl_iterate_phdr. It also writes to two things that belong to the dynamic linker: a module's
 * l_name, and a library's GOT. */
#include "link_maps.h"

#include "base/lock.h"
#include "base/macros.h"
#include "base/text.h"
#include "machine.h"
#include "relro.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

char *link_map_rename(struct link_map *map, char *name) {
    return __atomic_exchange_n(&map->l_name, name, __ATOMIC_RELEASE);
}

/* r_brk is the empty function in the dynamic linker on which debuggers keep a breakpoint. */
void link_maps_tell_debugger(void) {
    ((any_function)_r_debug.r_brk)();
}

static uintptr_t loaded_tag(const struct link_map *map, int64_t tag) {
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc makes the addresses in a dynamic section absolute, unless that section is read-only. */
static const void *loaded_table(const struct link_map *map, int64_t tag) {
    uintptr_t address = loaded_tag(map, tag);
    return (const void *)(address && address < map->l_addr ? address + map->l_addr : address);
}

void link_map_visit_variables(const struct link_map *map,
                              void (*visit)(const char *name, void **entry, void *user),
                              void *user) {
    const Elf64_Sym *symbols = loaded_table(map, DT_SYMTAB);
    const char *strings = loaded_table(map, DT_STRTAB);
    const Elf64_Rela *table = loaded_table(map, DT_RELA);
    size_t count = table && symbols ? loaded_tag(map, DT_RELASZ) / sizeof *table : 0;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        if (ELF64_R_TYPE(table[i].r_info) == RELOCATION_GOT &&
            ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
            visit(strings + symbol->st_name, (void **)(map->l_addr + table[i].r_offset), user);
    }
}

/* glibc's libraries are linked at address 0, so each begins with its ELF header. */
bool link_map_protect(const struct link_map *map, int access) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)map->l_addr;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) {
        errno = ENOEXEC;
        return false;
    }
    return relro_protect(map->l_addr, (const Elf64_Phdr *)(map->l_addr + header->e_phoff),
                         header->e_phnum, access);
}

static void divert_table(const struct link_map *map, int64_t tag, int64_t size_tag,
                         const struct diversion *diversions, size_t count) {
    const Elf64_Sym *symbols = loaded_table(map, DT_SYMTAB);
    const char *strings = loaded_table(map, DT_STRTAB);
    const Elf64_Rela *table = loaded_table(map, tag);
    for (size_t i = 0, size = table ? loaded_tag(map, size_tag) / sizeof *table : 0; i < size;
         i++) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        for (size_t n = 0; (type == RELOCATION_GOT || type == RELOCATION_PLT) && n < count; n++)
            if (strcmp(strings + symbols[ELF64_R_SYM(table[i].r_info)].st_name,
                       diversions[n].name) == 0)
                __atomic_store_n((any_function *)(map->l_addr + table[i].r_offset),
                                 diversions[n].function, __ATOMIC_RELEASE);
    }
}

bool link_map_divert(const struct link_map *map, const struct diversion *diversions, size_t count) {
    if (!link_map_protect(map, PROT_READ | PROT_WRITE))
        return false;
    divert_table(map, DT_RELA, DT_RELASZ, diversions, count);
    divert_table(map, DT_JMPREL, DT_PLTRELSZ, diversions, count);
    return link_map_protect(map, PROT_READ);
}

const char *link_map_string(const struct link_map *map, int64_t tag, size_t index) {
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag && index-- == 0)
            return (const char *)loaded_table(map, DT_STRTAB) + entry->d_un.d_val;
    return NULL;
}

const void *link_map_hash_table(const struct link_map *map) {
    return loaded_table(map, DT_GNU_HASH);
}

bool definition_is_unversioned(const void *address) {
    Dl_info info;
    const struct link_map *map = NULL;
    const Elf64_Sym *symbol = NULL;
    if (!dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP) ||
        !dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return true;
    const Elf64_Versym *versions = loaded_table(map, DT_VERSYM);
    return !versions ||
           versions[symbol - (const Elf64_Sym *)loaded_table(map, DT_SYMTAB)] <= VER_NDX_GLOBAL;
}

int link_maps_iterate(int (*visit)(struct dl_phdr_info *, size_t, void *), void *user) {
    forks_hold_off();
    int result = dl_iterate_phdr(visit, user);
    forks_allow();
    return result;
}

struct library_range library_range_of(const struct dl_phdr_info *library) {
    struct library_range range = {0};
    for (const Elf64_Phdr *load = library->dlpi_phdr;
         load < library->dlpi_phdr + library->dlpi_phnum; load++)
        if (load->p_type == PT_LOAD) {
            range.start = range.end ? range.start : library->dlpi_addr + load->p_vaddr;
            range.end = library->dlpi_addr + load->p_vaddr + load->p_memsz;
        }
    return range;
}

struct named_range {
    const char *prefix;
    struct library_range (*part)(const struct dl_phdr_info *library);
    struct library_range range;
};

static struct library_range zeroed_data_of(const struct dl_phdr_info *library) {
    struct library_range range = {0};
    for (const Elf64_Phdr *load = library->dlpi_phdr;
         load < library->dlpi_phdr + library->dlpi_phnum; load++)
        if (load->p_type == PT_LOAD && (load->p_flags & PF_W)) {
            uintptr_t start = library->dlpi_addr + load->p_vaddr;
            range = (struct library_range){(start + load->p_filesz) & -sizeof(void *),
                                           start + load->p_memsz};
        }
    return range;
}

static int match_name(struct dl_phdr_info *library, size_t size, void *argument) {
    struct named_range *wanted = argument;
    (void)size;
    /* berth's own modules have names that begin with "/./". */
    if (!starts_with(library->dlpi_name, "/./") &&
        starts_with(basename(library->dlpi_name), wanted->prefix))
        wanted->range = wanted->part(library);
    return wanted->range.end != 0;
}

struct library_range library_range_named(const char *prefix) {
    struct named_range wanted = {prefix, library_range_of};
    link_maps_iterate(match_name, &wanted);
    return wanted.range;
}

struct library_range library_zeroed_data(const char *prefix) {
    struct named_range wanted = {prefix, zeroed_data_of};
    link_maps_iterate(match_name, &wanted);
    return wanted.range;
}

static struct library_range system_libraries[3];

void system_libraries_find(void) {
    static const char *const names[COUNT(system_libraries)] = {LIBC_SO, LD_SO, "linux-vdso.so"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (!system_libraries[i].end)
            system_libraries[i] = library_range_named(names[i]);
}

bool is_in_system_library(uintptr_t address) {
    for (size_t i = 0; i < COUNT(system_libraries); i++)
        if (library_contains(system_libraries[i], address))
            return true;
    return false;
}
