/* glibc does not look up a local symbol, so making an import local binds it to an address of
 * berth's choice, in every kind of relocation and with no write to the linked module. */
#include "bindings.h"

#include "base/list.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/libraries.h"
#include "hook.h"
#include "image.h"
#include "machine.h"
#include "module.h"
#include "patcher.h"
#include "self_references.h"
#include "shared.h"

#include <string.h>

struct binder {
    struct bindings *bindings;
    struct patcher *patcher;
    const struct elf *elf;
    const struct link_job *job;
    uint64_t thunks;
    bool libc_is_local;
    bool may_have_allocator;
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
                       .st_other = STV_HIDDEN, /* what lazy binding goes by */
                       .st_shndx = section,
                       .st_value = value});
}

static void bind_to_thunk(struct binder *binder, size_t index, const struct hook *hook) {
    enum {
        ANY_SECTION = 1
    };
    struct list *hooks = &binder->bindings->hooks;
    binder->failed |= !list_push_once(hooks, (void *)hook);
    bind_locally(binder, index, ANY_SECTION,
                 binder->thunks + list_position(hooks, hook) * THUNK_SIZE);
}

static bool is_defined_privately(const struct binder *binder, size_t index, const char *name) {
    const char *version = elf_symbol_version(binder->elf, index);
    for (size_t i = 0; i < binder->job->scope.count; i++) {
        const struct module *module = binder->job->scope.items[i];
        if (module->sharing == BERTH_MODULE_PRIVATE && module_defines(module, name, version))
            return true;
    }
    return false;
}

/* A library that has its own `error` or `getopt` keeps it. */
static void bind_import(struct binder *binder, size_t index, const char *name) {
    const struct hook *hook = hook_find(name);
    if (hook)
        binder->bindings->traits |= hook->traits;
    if (hook &&
        (hook->style == HOOK_WATCHED || (hook->executables_only && !binder->job->in_executable)))
        hook = NULL;
    void *address = hook ? NULL : binder->libc_is_local ? host_override(name) : NULL;
    if ((!hook && !address) || is_defined_privately(binder, index, name))
        return;
    if (hook && hook->style != HOOK_PLAIN)
        bind_to_thunk(binder, index, hook);
    else
        bind_locally(binder, index, SHN_ABS, hook ? (uintptr_t)hook->function : (uintptr_t)address);
}

static void bind_definition(struct binder *binder, size_t index, const Elf64_Sym *original) {
    Elf64_Sym symbol = *original;
    unsigned char binding = ELF64_ST_BIND(symbol.st_info);
    if (binding == STB_GNU_UNIQUE) {
        /* glibc would share it among all contexts, and never unload the module. */
        symbol.st_info = (unsigned char)ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
        change(binder, index, symbol);
    } else if (binder->may_have_allocator &&
               is_allocator_function(elf_symbol_name(binder->elf, original))) {
        symbol.st_info = (unsigned char)ELF64_ST_INFO(binding, STT_FUNC);
        symbol.st_shndx = SHN_ABS;
        symbol.st_value = (uintptr_t)host_symbol(elf_symbol_name(binder->elf, original), NULL);
        change(binder, index, symbol);
    }
}

/* A `share` library stays in DT_NEEDED and brings libc into the local scope, ahead of what the
 * host overrides or copies, such as malloc and environ. */
static bool has_local_libc(const struct link_job *job) {
    for (size_t i = 0; i < job->scope.count; i++) {
        const struct module *module = job->scope.items[i];
        if (module->sharing == BERTH_MODULE_SHARED && !module->shared->global)
            return true;
    }
    return false;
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

/* What dlsym may return must exist beforehand. The thunks' order is the table's. */
static void add_all_hooks(struct binder *binder) {
    struct list *hooks = &binder->bindings->hooks;
    binder->bindings->all_hooks = true;
    binder->failed = !list_push_all(hooks, hooks_with_thunks());
}

bool bindings_write(struct bindings *bindings, struct patcher *patcher, const struct module *module,
                    const struct link_job *job, uint64_t thunks) {
    const struct elf *elf = module_elf(module);
    struct binder binder = {
        bindings, patcher, elf, job, thunks, has_local_libc(job), may_define_allocator(elf), false};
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
    return !binder.failed;
}
