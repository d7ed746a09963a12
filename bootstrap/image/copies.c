#include "copies.h"

#include "base/error.h"
#include "base/list.h"
#include "base/macros.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "glibc/relro.h"
#include "machine.h"
#include "module.h"
#include "shared.h"

#include <gnu/lib-names.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_REDIRECTS = 128
};

static struct redirect {
    void **slot; /* in glibc's GOT */
    void *original;
    void *copy;
    size_t size; /* to write back; 0 for a variable that the executable defines outright */
} redirects[MAX_REDIRECTS] LARGE;
static atomic_size_t redirect_count;
static const struct link_map *redirected[2];

/* glibc's variables that are constant, or that a run's end puts right. */
static bool is_known(const char *name) {
    static const char names[] =
        " stdin stdout stderr environ __environ _environ optind opterr optopt optarg"
        " program_invocation_name program_invocation_short_name __progname __progname_full"
        " tzname __tzname timezone __timezone daylight __daylight __libc_single_threaded"
        " error_print_progname error_one_per_line error_message_count re_syntax_options"
        " obstack_alloc_failed_handler obstack_exit_failure in6addr_any in6addr_loopback"
        " signgam __signgam ";
    size_t length = strlen(name);
    for (const char *at = names; length && (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static const Elf64_Rela *next_copy(const struct elf *elf, const Elf64_Rela *previous) {
    const Elf64_Rela *table = elf->tables[ELF_RELA].data;
    size_t count = elf->has_copies ? elf->tables[ELF_RELA].size / sizeof *table : 0;
    for (size_t i = previous ? (size_t)(previous - table) + 1 : elf_tag(elf, DT_RELACOUNT);
         i < count; i++)
        if (ELF64_R_TYPE(table[i].r_info) == RELOCATION_COPY)
            return &table[i];
    return NULL;
}

/* The private module that a copy is taken from, and its symbol there; NULL for the host. */
static const struct module *private_source(const struct list *scope, size_t index,
                                           const Elf64_Sym **symbol) {
    const struct elf *elf = module_elf(scope->items[0]);
    const char *name = elf_symbol_name(elf, elf_symbol(elf, index));
    for (size_t i = 1; i < scope->count; i++) {
        const struct module *module = scope->items[i];
        if (module->sharing == BERTH_MODULE_PRIVATE &&
            (*symbol = elf_find(module_elf(module), name, elf_symbol_version(elf, index))))
            return module;
    }
    return NULL;
}

const char *copies_first_unknown(const struct list *scope) {
    const struct elf *elf = module_elf(scope->items[0]);
    for (const Elf64_Rela *copy = NULL; (copy = next_copy(elf, copy));) {
        size_t index = ELF64_R_SYM(copy->r_info);
        const Elf64_Sym *source = NULL;
        const struct module *module = private_source(scope, index, &source);
        const char *name = elf_symbol_name(elf, elf_symbol(elf, index));
        /* A library that was linked before the executable goes on using its own variable. */
        bool handled = module ? !module->image : is_known(name);
        if (!handled || !elf_segment_holding(elf, copy->r_offset, elf_symbol(elf, index)->st_size))
            return name;
    }
    return NULL;
}

/* glibc found the executable's own symbol first, and so copied each onto itself. */
static bool fill(const struct list *scope) {
    const struct module *executable = scope->items[0];
    const struct elf *elf = module_elf(executable);
    if (!relro_protect(executable->base, elf->segments, elf->segment_count, PROT_READ | PROT_WRITE))
        return false;
    for (const Elf64_Rela *copy = NULL; (copy = next_copy(elf, copy));) {
        const Elf64_Sym *symbol = elf_symbol(elf, ELF64_R_SYM(copy->r_info));
        const Elf64_Sym *source = symbol;
        const struct module *module = private_source(scope, ELF64_R_SYM(copy->r_info), &source);
        const void *from = module ? (const void *)(module->base + source->st_value)
                                  : host_symbol(elf_symbol_name(elf, symbol), NULL);
        size_t size =
            module && source->st_size < symbol->st_size ? source->st_size : symbol->st_size;
        if (from)
            memcpy((void *)(executable->base + copy->r_offset), from, size);
    }
    return relro_protect(executable->base, elf->segments, elf->segment_count, PROT_READ);
}

static size_t copied_size(const struct elf *elf, const Elf64_Sym *symbol) {
    for (const Elf64_Rela *copy = NULL; (copy = next_copy(elf, copy));)
        if (copy->r_offset == symbol->st_value)
            return symbol->st_size;
    return 0;
}

static void add_redirect(const char *name, void **slot, void *program) {
    const struct module *executable = program;
    const Elf64_Sym *own = elf_find(module_elf(executable), name, NULL);
    if (!own || redirect_count == MAX_REDIRECTS)
        return;
    redirects[redirect_count] =
        (struct redirect){slot, *slot, (void *)(executable->base + own->st_value),
                          copied_size(module_elf(executable), own)};
    redirect_count++;
}

static bool switch_slots(bool to_copies) {
    bool writable = true;
    for (size_t i = 0; i < COUNT(redirected) && redirected[i]; i++)
        writable &= link_map_protect(redirected[i], PROT_READ | PROT_WRITE);
    for (size_t i = 0; writable && i < redirect_count; i++)
        *redirects[i].slot = to_copies ? redirects[i].copy : redirects[i].original;
    for (size_t i = 0; i < COUNT(redirected) && redirected[i]; i++)
        link_map_protect(redirected[i], PROT_READ);
    return writable;
}

berth_status copies_install(const struct list *scope) {
    size_t libraries = 0;
    memset(redirected, 0, sizeof redirected);
    for (size_t i = 1; i < scope->count && libraries < COUNT(redirected); i++) {
        const struct shared *shared = ((const struct module *)scope->items[i])->shared;
        if (!shared || (strcmp(shared->name, LIBC_SO) != 0 && strcmp(shared->name, LIBM_SO) != 0))
            continue;
        size_t before = redirect_count;
        link_map_visit_variables(shared->map, add_redirect, scope->items[0]);
        if (redirect_count > before)
            redirected[libraries++] = shared->map;
    }
    if (fill(scope) && switch_slots(true))
        return BERTH_OK;
    redirect_count = 0;
    return fail_system("cannot give %s its copies of libc's variables",
                       module_path(scope->items[0]));
}

void copies_remove(void) {
    switch_slots(false);
    for (size_t i = 0; i < redirect_count; i++) {
        const struct redirect *each = &redirects[i];
        if (memcmp(each->original, each->copy, each->size) != 0)
            memcpy(each->original, each->copy, each->size);
    }
    redirect_count = 0;
}

void *libc_variable(void *address) {
    for (size_t i = 0; i < redirect_count; i++)
        if (redirects[i].original == address)
            return redirects[i].copy;
    return address;
}

char **libc_environment(void) {
    return *(char ***)libc_variable(&environ);
}
