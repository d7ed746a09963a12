/* Gives berth_service to a plugin of a program that runs as a process. The plugin's undefined
 * symbol is pointed at `serve` before ld.so binds it, and libberth is loaded only once that is
 * called. */
#include "machine.h"
#include "parts.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static const char *launcher_row;
static struct piece module_path;
static struct link_map *libc;

void services_prepare(const char *launcher, struct piece module) {
    launcher_row = launcher;
    module_path = module; /* the last of its row, so a NUL follows it */
}

/* ld.so has added the load address to the dynamic section's addresses, unless that section is
 * read-only. A value below the load address still needs it. */
static void *table_of(const struct link_map *map, int64_t tag) {
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return (void *)(entry->d_un.d_ptr +
                            (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0));
    return NULL;
}

/* A linear search. sysv[1] counts all symbols. gnu[1] is the first symbol that GNU's table hashes,
 * and the undefined ones lie before it. The search for a definition has no bound, so the name must
 * exist. */
static Elf64_Sym *find_symbol(const struct link_map *map, const char *name, bool is_defined) {
    Elf64_Sym *symbols = table_of(map, DT_SYMTAB);
    const char *strings = table_of(map, DT_STRTAB);
    const uint32_t *gnu = table_of(map, DT_GNU_HASH);
    const uint32_t *sysv = table_of(map, DT_HASH);
    const uint32_t *hash = sysv ? sysv : gnu;
    size_t end = SIZE_MAX;
    if (!is_defined)
        end = hash ? hash[1] : 0;
    for (size_t i = 1; symbols && strings && i < end; i++)
        if ((symbols[i].st_shndx != SHN_UNDEF) == is_defined &&
            is_same(strings + symbols[i].st_name, name))
            return &symbols[i];
    return NULL;
}

/* For dlmopen and dlsym. Every libc since glibc 2.34 defines them, so the search ends. */
static uintptr_t libc_function(const char *name) {
    return libc->l_addr + find_symbol(libc, name, true)->st_value;
}

/* A plugin's berth_service. It uses dlmopen, since dlopen would load the services' module into the
 * audit module's namespace and not the program's. */
static const void *serve(const char *name) {
    typedef const void *service_function(char **launcher, const char *name);
    static char **_Atomic words;
    size_t count = 0;
    void *module = ((void *(*)(Lmid_t, const char *, int))libc_function("dlmopen"))(
        LM_ID_BASE, module_path.bytes, RTLD_NOW);
    uintptr_t function = module ? ((uintptr_t(*)(void *, const char *))libc_function("dlsym"))(
                                      module, "berth_process_service")
                                : 0;
    char **launcher = words;
    words = launcher = launcher ? launcher : words_of(launcher_row, 0, &count);
    return function && launcher ? ((service_function *)function)(launcher, name) : NULL;
}

bool is_libc(const struct link_map *map) {
    struct piece path = whole(map->l_name);
    const size_t length = sizeof "/libc.so.6" - 1;
    return path.length >= length && is_same(path.bytes + path.length - length, "/libc.so.6");
}

/* The protection that ld.so has given to an address; 0 if the ELF header is not at the load
 * address, as a library's is. msync tells whether anything is mapped there. */
static uintptr_t access_at(const struct link_map *map, uintptr_t address) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)map->l_addr;
    if (system_call(SYS_msync, map->l_addr, SMALLEST_PAGE, MS_ASYNC) != 0 ||
        !AFTER((const char *)header->e_ident, ELFMAG))
        return 0;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(map->l_addr + header->e_phoff);
    for (const Elf64_Phdr *each = segments;
         header->e_phoff < SMALLEST_PAGE && each < segments + header->e_phnum; each++)
        if (each->p_type == PT_LOAD && address - map->l_addr - each->p_vaddr < each->p_memsz)
            return PROT_READ | (each->p_flags & PF_W ? PROT_WRITE : 0) |
                   (each->p_flags & PF_X ? PROT_EXEC : 0);
    return 0;
}

/* There is no libc to ask for the size of a page. But msync refuses an address that does not begin
 * a page, so each size is tried in turn. */
static uintptr_t start_of_page(uintptr_t address) {
    uintptr_t size = SMALLEST_PAGE;
    while (size < LARGEST_PAGE && system_call(SYS_msync, address & -size, 0, MS_ASYNC) != 0)
        size *= 2;
    return address & -size;
}

/* The symbol becomes hidden and absolute. ld.so looks no hidden symbol up, and takes an absolute
 * value as it stands. */
void services_note(struct link_map *map, bool is_plugin) {
    libc = !libc && is_libc(map) ? map : libc;
    Elf64_Sym *symbol =
        is_plugin && libc && module_path.length ? find_symbol(map, "berth_service", false) : NULL;
    uintptr_t access = symbol ? access_at(map, (uintptr_t)symbol) : 0;
    if (!access)
        return;
    uintptr_t start = start_of_page((uintptr_t)symbol);
    size_t size = (uintptr_t)(symbol + 1) - start;
    if (system_call(SYS_mprotect, start, size, PROT_READ | PROT_WRITE) != 0)
        return;
    *symbol = (Elf64_Sym){symbol->st_name, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_HIDDEN, SHN_ABS,
                          (uintptr_t)serve};
    system_call(SYS_mprotect, start, size, access);
}
