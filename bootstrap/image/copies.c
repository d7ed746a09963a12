/* Fills an executable's copies by hand, and rewrites the GOT entries of libc, libm and the `share`
 * libraries to point at them. That is never undone, so the records are the process's, and serve one
 * executable. */
#include "copies.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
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
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A GOT entry of a library of the host's, which now points at the executable's variable. */
struct redirect {
    const struct link_map *library;
    void **slot;
    void *original;
    void *copy;
};

enum {
    MAX_REDIRECTS = 1024
};

static struct redirect redirects[MAX_REDIRECTS] LARGE;
static atomic_size_t redirect_count;
static const struct module *copies_owner;
static _Atomic(const struct context *) owners_context;
static struct list examined; /* the link maps whose entries are in `redirects` */

/* glibc's variables that are constant, or that libc reaches only through its GOT. */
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

/* Gives each copy the value of its source. glibc has not: it found the executable's own symbol
 * first, and so copied each onto itself. */
static bool fill(const struct list *scope, const struct module *libc, libc_lookup *look_up) {
    const struct module *executable = scope->items[0];
    const struct elf *elf = module_elf(executable);
    if (!relro_protect(executable->base, elf->segments, elf->segment_count, PROT_READ | PROT_WRITE))
        return false;
    for (const Elf64_Rela *copy = NULL; (copy = next_copy(elf, copy));) {
        const Elf64_Sym *symbol = elf_symbol(elf, ELF64_R_SYM(copy->r_info));
        const Elf64_Sym *source = symbol;
        const struct module *module = private_source(scope, ELF64_R_SYM(copy->r_info), &source);
        const char *name = elf_symbol_name(elf, symbol);
        const void *from = module ? (const void *)(module->base + source->st_value) : NULL;
        if (!from && !(libc && (from = look_up(libc, name, NULL))))
            from = host_symbol(name, NULL);
        size_t size =
            module && source->st_size < symbol->st_size ? source->st_size : symbol->st_size;
        if (from)
            memcpy((void *)(executable->base + copy->r_offset), from, size);
    }
    return relro_protect(executable->base, elf->segments, elf->segment_count, PROT_READ);
}

struct search {
    const struct link_map *library;
    bool is_glibcs;
    bool is_full;
};

/* Records a GOT entry that is to point into the executable. For libc and libm that is any variable
 * that the executable defines; for another library, only one of glibc's. */
static void add_redirect(const char *name, void **slot, void *argument) {
    struct search *search = argument;
    const struct elf *elf = module_elf(copies_owner);
    const Elf64_Sym *own = search->is_glibcs || is_known(name) ? elf_find(elf, name, NULL) : NULL;
    if (!own || (search->is_full = redirect_count == MAX_REDIRECTS))
        return;
    redirects[redirect_count] = (struct redirect){search->library, slot, *slot,
                                                  (void *)(copies_owner->base + own->st_value)};
    redirect_count++;
}

/* Writes the GOT entries of the redirects from `first` on. Those of one library lie together, so it
 * is made writable only once. */
static bool switch_slots(size_t first) {
    bool is_switched = true;
    for (size_t i = first; i < redirect_count;) {
        const struct link_map *library = redirects[i].library;
        bool is_writable = link_map_protect(library, PROT_READ | PROT_WRITE);
        for (; i < redirect_count && redirects[i].library == library; i++)
            if (is_writable)
                *redirects[i].slot = redirects[i].copy;
        is_switched &= is_writable && link_map_protect(library, PROT_READ);
    }
    return is_switched;
}

static bool find_redirects(const struct shared *shared) {
    struct search search = {shared->map,
                            !strcmp(shared->name, LIBC_SO) || !strcmp(shared->name, LIBM_SO)};
    if (list_has(&examined, shared->map) || (shared->global && !search.is_glibcs))
        return true;
    link_map_visit_variables(shared->map, add_redirect, &search);
    bool is_whole = !search.is_full && list_push(&examined, shared->map);
    const char *name = NULL;
    for (size_t i = 0; is_whole && (name = link_map_string(shared->map, DT_NEEDED, i)); i++) {
        struct shared *needed = NULL;
        is_whole = search.is_glibcs ||
                   (shared_find(name, &needed) == BERTH_OK && (!needed || find_redirects(needed)));
    }
    return is_whole;
}

static berth_status redirect_libraries(const struct list *scope) {
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    mutex_lock_against_forks(&one_at_a_time);
    size_t first = redirect_count;
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < scope->count; i++) {
        const struct shared *shared = ((const struct module *)scope->items[i])->shared;
        is_whole = !shared || find_redirects(shared);
    }
    is_whole = switch_slots(first) && is_whole;
    mutex_unlock_for_forks(&one_at_a_time);
    return is_whole ? BERTH_OK
                    : fail_system("cannot give %s its copies of libc's variables",
                                  module_path(copies_owner));
}

berth_status copies_fill(const struct list *scope, const struct module *libc,
                         libc_lookup *look_up) {
    return fill(scope, libc, look_up)
               ? BERTH_OK
               : fail_system("cannot fill the variables of %s", module_path(scope->items[0]));
}

berth_status copies_install(const struct list *scope) {
    berth_status status = copies_fill(scope, NULL, NULL);
    copies_owner = scope->items[0];
    owners_context = copies_owner->context;
    return status ? status : redirect_libraries(scope);
}

berth_status copies_extend(const struct context *context, struct module *library) {
    if (owners_context != context)
        return BERTH_OK;
    return redirect_libraries(&(struct list){(void *[]){library}, 1, 1});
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
