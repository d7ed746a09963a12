/* Rewrites an image's symbol table. glibc does not look up a local symbol, so making an import
 * local binds it to an address of berth's choice, in every kind of relocation and with no write to
 * the linked module. A definition that must give way becomes weak, with the other's address. */
#include "bindings.h"

#include "base/list.h"
#include "base/text.h"
#include "berth.h"
#include "elf/file.h"
#include "elf/gnu_hash.h"
#include "elf/symbols.h"
#include "glibc/libraries.h"
#include "hook.h"
#include "image.h"
#include "machine.h"
#include "module.h"
#include "patcher.h"
#include "replacements.h"
#include "shared.h"

#include <string.h>

struct binder {
    struct bindings *bindings;
    struct patcher *patcher;
    const struct elf *elf;
    const struct link_job *job;
    uint64_t thunks;
    struct list local_libraries; /* shared ones that glibc would search before the host */
    struct list libraries_ahead; /* glibc's own that come before this module, and that glibc would
                                    search after it */
    unsigned hook_set;
    bool may_be_replaced;
    bool failed;
};

static void change(struct binder *binder, size_t index, Elf64_Sym symbol) {
    const Elf64_Sym *original = elf_symbol(binder->elf, index);
    binder->bindings->changes_definitions |= original->st_shndx != SHN_UNDEF;
    patcher_replace(binder->patcher, original, &symbol, sizeof symbol);
}

static void bind_locally(struct binder *binder, size_t index, Elf64_Section section,
                         uint64_t value) {
    change(binder, index,
           (Elf64_Sym){.st_name = elf_symbol(binder->elf, index)->st_name,
                       .st_info = ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE),
                       .st_other = STV_HIDDEN, /* lazy binding looks only at this */
                       .st_shndx = section,
                       .st_value = value});
}

/* The symbol gets a section other than SHN_ABS, so that glibc adds the module's base to it. */
static void bind_to_thunk(struct binder *binder, size_t index, const struct hook *hook) {
    enum {
        ANY_SECTION = 1
    };
    struct list *hooks = &binder->bindings->hooks;
    binder->failed |= !list_push_once(hooks, (void *)hook);
    bind_locally(binder, index, ANY_SECTION,
                 binder->thunks + list_position(hooks, hook) * THUNK_SIZE);
}

static void bind_to_hook(struct binder *binder, size_t index, const struct hook *hook) {
    if (hook->style == HOOK_PLAIN)
        bind_locally(binder, index, SHN_ABS, (uintptr_t)hook->function);
    else
        bind_to_thunk(binder, index, hook);
}

/* Whether the first definition in the scope is a private module's, and does not give way. */
static bool is_defined_privately(const struct binder *binder, size_t index, const char *name) {
    const struct list *scope = &binder->job->scope;
    const char *version = elf_symbol_version(binder->elf, index);
    size_t first = 0;
    while (first < scope->count &&
           (((struct module *)scope->items[first])->sharing != BERTH_MODULE_PRIVATE ||
            !module_defines(scope->items[first], name, version)))
        first++;
    if (first == scope->count || (binder->job->host_first && host_symbol(name, NULL)))
        return false;
    for (size_t i = 0; i < first; i++)
        if (module_defines(scope->items[i], name, version))
            return false;
    return !allocator_replacement(module_elf(scope->items[first]), name);
}

static void *interposer_of(const struct binder *binder, size_t index, const char *name) {
    void *address = NULL;
    for (size_t i = 0; i < binder->local_libraries.count && !address; i++)
        address = shared_interposer(binder->local_libraries.items[i], name,
                                    elf_symbol_version(binder->elf, index));
    return address;
}

/* The address of a name in a contained context's copy of libc. NULL if a `share` library has a
 * definition of its own, unless the name is hooked. */
static void *in_own_libc(const struct binder *binder, const char *name, const char *version) {
    const struct link_job *job = binder->job;
    void *address = job->libc ? job->libc_symbol(job->libc, name, version) : NULL;
    for (size_t i = 0; address && i < binder->local_libraries.count; i++) {
        void *first = quiet_lookup(((struct shared *)binder->local_libraries.items[i])->handle,
                                   name, version);
        if (first && first != quiet_lookup(libc_handle(), name, version) &&
            !hook_of_contained(name))
            return NULL;
    }
    return address;
}

/* Binds the symbol to a hook, to the context's copy of libc, or to what the host has put in place
 * of a `share` library's. False if glibc is to find it. A copy of libc has its hooks in it, so the
 * image needs a thunk only for one that must know the module. */
static bool bind_elsewhere(struct binder *binder, size_t index, const char *name, bool is_import) {
    const char *version = is_import ? elf_symbol_version(binder->elf, index) : NULL;
    const struct hook *hook = hook_in_force(name, version, binder->hook_set);
    void *address = hook && !hook_is_in_libc(hook) ? NULL : in_own_libc(binder, name, version);
    if (!hook && !address && is_import)
        address = interposer_of(binder, index, name);
    if ((!hook && !address) || (is_import && is_defined_privately(binder, index, name)))
        return false;
    binder->bindings->traits |= hook ? hook_traits(hook) : 0;
    if (address)
        bind_locally(binder, index, SHN_ABS, (uintptr_t)address);
    else
        bind_to_hook(binder, index, hook);
    return true;
}

/* An import that a private module defines is not hooked, so a library that has its own `error` or
 * `getopt` keeps it. */
static void bind_import(struct binder *binder, size_t index, const char *name) {
    const struct hook *hook = hook_find(name);
    /* A copy of libc keeps pointers into the module just as the host's does, so the ordinary hook's
     * trait holds for it too. */
    if (hook && binder->job->libc)
        binder->bindings->traits |= hook_traits(hook) & TRAIT_LEAVES_POINTERS;
    else if (hook && hook->style == HOOK_WATCHED)
        binder->bindings->traits |= hook_traits(hook);
    bind_elsewhere(binder, index, name, true);
}

/* The host's address for a name that this module defines, if one of glibc's libraries comes earlier
 * in the scope and has it too. A definition with a version of its own answers no request for
 * glibc's, so it stays. */
static void *definition_ahead(const struct binder *binder, size_t index, const char *name) {
    uint32_t hash = 0;
    bool has_hash = gnu_hash_of_symbol(&binder->elf->tables[ELF_GNU_HASH], index, &hash);
    for (size_t i = 0; i < binder->libraries_ahead.count; i++) {
        const struct shared *library = binder->libraries_ahead.items[i];
        if ((!has_hash || !library->hash_table || gnu_hash_may_have(library->hash_table, hash)) &&
            !elf_symbol_version(binder->elf, index) && quiet_lookup(library->handle, name, NULL))
            return host_symbol(name, NULL);
    }
    return NULL;
}

/* Makes a definition stand for `address`, also for other modules that find it here. With NULL it
 * becomes undefined. */
static void redirect(struct binder *binder, size_t index, const void *address) {
    Elf64_Sym symbol = *elf_symbol(binder->elf, index);
    unsigned type = ELF64_ST_TYPE(symbol.st_info);
    symbol.st_info =
        (unsigned char)ELF64_ST_INFO(STB_WEAK, type == STT_GNU_IFUNC ? STT_FUNC : type);
    symbol.st_shndx = address ? SHN_ABS : SHN_UNDEF;
    symbol.st_value = (uintptr_t)address;
    binder->bindings->redirects = true;
    change(binder, index, symbol);
}

static const struct module *unique_owner(const struct binder *binder, const char *name) {
    for (size_t i = 0; i < binder->job->unique_owners.count; i++)
        if (module_defines(binder->job->unique_owners.items[i], name, NULL))
            return binder->job->unique_owners.items[i];
    return NULL;
}

/* glibc would keep one instance of a unique symbol for all contexts, and never unload its module.
 * So the symbol is made weak, and berth keeps one instance for the context. A thread-local one has
 * no address, but once it is undefined here, it is found in its owner, which is in the scope. */
static void bind_unique(struct binder *binder, size_t index, const char *name) {
    Elf64_Sym symbol = *elf_symbol(binder->elf, index);
    bool is_thread_local = ELF64_ST_TYPE(symbol.st_info) == STT_TLS;
    const struct module *owner = unique_owner(binder, name);
    void *address = owner && !is_thread_local ? module_symbol(owner, name, NULL) : NULL;
    for (size_t i = 0; i < binder->local_libraries.count && !address && !is_thread_local; i++)
        address = shared_symbol(binder->local_libraries.items[i], name, NULL);
    symbol.st_info = (unsigned char)ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
    if ((owner || address) && !binder->elf->executable)
        redirect(binder, index, address);
    else
        change(binder, index, symbol);
}

/* A contained context keeps its own operators new and delete, since they must use its heap. */
static bool is_new_or_delete(const char *name) {
    return starts_with(name, "_Zn") || starts_with(name, "_Zd");
}

static void bind_definition(struct binder *binder, size_t index, const Elf64_Sym *symbol) {
    const char *name = elf_symbol_name(binder->elf, symbol);
    if (ELF64_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE) {
        bind_unique(binder, index, name);
        return;
    }
    if ((!binder->may_be_replaced && !binder->libraries_ahead.count) ||
        ELF64_ST_BIND(symbol->st_info) == STB_LOCAL || ELF64_ST_TYPE(symbol->st_info) == STT_TLS ||
        symbol->st_shndx == SHN_ABS)
        return;
    void *address = binder->may_be_replaced && !(binder->job->libc && is_new_or_delete(name))
                        ? replacement_for(binder->elf, name)
                        : NULL;
    if (!address && !(address = definition_ahead(binder, index, name)))
        return;
    binder->bindings->redirects = true;
    if (!bind_elsewhere(binder, index, name, false))
        redirect(binder, index, address);
}

/* Lists the shared libraries that glibc would search out of order. A `share` library stays in
 * DT_NEEDED, so it and the libc that it brings would come before what the host replaces or copies.
 * glibc's own are left out of DT_NEEDED, so they would come after all else. */
static bool list_libraries(struct binder *binder, const struct module *module) {
    bool is_ahead = true;
    bool whole = true;
    for (size_t i = 0; i < binder->job->scope.count; i++) {
        const struct module *each = binder->job->scope.items[i];
        is_ahead &= each != module;
        if (each->sharing != BERTH_MODULE_SHARED)
            continue;
        if (!each->shared->global)
            whole &= list_push(&binder->local_libraries, each->shared);
        else if (is_ahead)
            whole &= list_push(&binder->libraries_ahead, each->shared);
    }
    return whole;
}

static bool imports_dlsym(const struct elf *elf) {
    const Elf64_Sym *symbols = elf->tables[ELF_SYMBOLS].data;
    for (size_t i = 1; i < elf->symbol_count; i++) {
        const char *name = symbols[i].st_shndx ? "" : elf_symbol_name(elf, &symbols[i]);
        if (name[0] == 'd' && (strcmp(name, "dlsym") == 0 || strcmp(name, "dlvsym") == 0))
            return true;
    }
    return false;
}

/* dlsym may be asked for any hook, and a thunk cannot be added after linking. hook_address relies
 * on the thunks having the list's order. */
static void add_all_hooks(struct binder *binder) {
    struct list *hooks = &binder->bindings->hooks;
    binder->bindings->all_hooks = true;
    binder->failed |= !list_push_all(hooks, hooks_with_thunks(binder->hook_set));
}

bool bindings_write(struct bindings *bindings, struct patcher *patcher, const struct module *module,
                    const struct link_job *job, uint64_t thunks) {
    const struct elf *elf = module_elf(module);
    struct binder binder = {bindings,
                            patcher,
                            elf,
                            job,
                            thunks,
                            .hook_set = (job->in_executable ? HOOKS_FOR_EXECUTABLE : 0U) |
                                        (job->libc ? HOOKS_FOR_CONTAINED : 0U),
                            .may_be_replaced = may_be_replaced(elf)};
    binder.failed = !list_libraries(&binder, module);
    *bindings = (struct bindings){0};
    if (imports_dlsym(elf))
        add_all_hooks(&binder);
    const Elf64_Sym *symbols = elf->tables[ELF_SYMBOLS].data;
    for (size_t i = 1; i < elf->symbol_count && !binder.failed; i++)
        if (symbols[i].st_shndx != SHN_UNDEF)
            bind_definition(&binder, i, &symbols[i]);
        else if (ELF64_ST_TYPE(symbols[i].st_info) != STT_TLS)
            bind_import(&binder, i, elf_symbol_name(elf, &symbols[i]));
    patcher_flush(patcher);
    list_free(&binder.local_libraries);
    list_free(&binder.libraries_ahead);
    return !binder.failed;
}
