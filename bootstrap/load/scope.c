/* Lists a load's scope as ld.so would have it in a process: what is global, then the root and what
 * it needs, then what was loaded with its opener. It also finds the module that owns each unique
 * symbol. */
#include "scope.h"

#include "base/list.h"
#include "base/lock.h"
#include "berth_loader.h"
#include "context/context.h"
#include "context/modules.h"
#include "elf/file.h"
#include "elf/gnu_hash.h"
#include "elf/symbols.h"
#include "image/image.h"
#include "image/module.h"
#include "image/shared.h"
#include "resolve/plan.h"

#include <stdlib.h>

enum {
    LARGE_SCOPE = 64
};

static bool add_global(const struct context *context, struct list *scope) {
    const struct list *global = &context->modules.global_scope;
    bool is_empty = !scope->count;
    lock();
    bool whole = !is_empty || list_push_all(scope, global);
    for (size_t i = 0; whole && !is_empty && i < global->count; i++)
        whole = list_push_once(scope, global->items[i]);
    unlock();
    return whole;
}

/* Adds what was loaded with the module, then with the one that opened those, and so on. A library
 * that the host has loaded stands where a program would, so its plugins may use its symbols. */
static bool add_groups(struct module *module, struct list *scope) {
    for (; module; module = module->group->requester)
        if (!module_add_closure(scope, module->group))
            return false;
    return true;
}

static bool defines_unique(const struct module *module, const char *name) {
    const Elf64_Sym *symbol = module->object && module_elf(module)->has_unique
                                  ? elf_find(module_elf(module), name, NULL)
                                  : NULL;
    return symbol && ELF64_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE;
}

static struct module *earlier_owner(const struct context *context, const char *name) {
    FOR_EACH_MODULE (entry, context)
        if (module_is_findable(module_real(entry)) && defines_unique(module_real(entry), name))
            return module_real(entry);
    return NULL;
}

static struct module *fresh_owner(const struct link_job *job, const char *name) {
    for (size_t i = 0; i < job->fresh.count; i++)
        if (defines_unique(job->fresh.items[i], name))
            return job->fresh.items[i];
    return NULL;
}

/* Whether a `share` library in the scope has the symbol. Its instance then serves all modules that
 * see it, so no private module owns one. */
static bool shared_library_has(const struct link_job *job, const char *name) {
    for (size_t i = 0; i < job->scope.count; i++) {
        const struct module *module = job->scope.items[i];
        if (module->shared && !module->shared->global && shared_symbol(module->shared, name, NULL))
            return true;
    }
    return false;
}

/* The first module to define a unique symbol holds its one instance, so no dlclose may close that.
 * A thread-local symbol has no address to bind to, so its owner has to join the scope. */
static bool add_owner(const struct plan *plan, struct link_job *job, const char *name,
                      bool is_thread_local) {
    struct module *earlier = earlier_owner(plan->context, name);
    struct module *owner = earlier ? earlier : fresh_owner(job, name);
    if (!owner || (!earlier && owner->pinned) ||
        (!is_thread_local && shared_library_has(job, name)))
        return true;
    owner->pinned = true;
    return !earlier || (list_push_once(&job->unique_owners, owner) &&
                        (!is_thread_local || list_push_once(&job->scope, owner)));
}

/* A context's first load is passed over: it has no earlier owners, and dlclose cannot undo it. */
static bool add_unique_owners(const struct plan *plan, struct link_job *job) {
    for (size_t i = 0; plan->context->modules.first && i < job->fresh.count; i++) {
        const struct elf *elf = module_elf(job->fresh.items[i]);
        for (size_t n = 1; elf->has_unique && n < elf->symbol_count; n++) {
            const Elf64_Sym *symbol = elf_symbol(elf, n);
            if (ELF64_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE &&
                !add_owner(plan, job, elf_symbol_name(elf, symbol),
                           ELF64_ST_TYPE(symbol->st_info) == STT_TLS))
                return false;
        }
    }
    return true;
}

/* Whether a batch was linked lazily. A function that it has left unbound may be defined by a later
 * load, which glibc searches only if that has the batch's module in its scope. So no module may
 * then be dropped from a scope. */
static bool has_unbound_functions(const struct context *context) {
    lock();
    const struct batch *batch = context->modules.batches;
    while (batch && !(batch->set && batch->set->lazy))
        batch = batch->previous;
    unlock();
    return batch != NULL;
}

/* Marks the modules that may have the symbol, up to the first that surely does. */
static void mark_definers(const struct list *scope, bool *serves, const struct elf *elf,
                          size_t index) {
    const char *name = elf_symbol_name(elf, elf_symbol(elf, index));
    uint32_t hash = gnu_hash_of(name);
    for (size_t i = 0; i < scope->count; i++) {
        const struct module *module = scope->items[i];
        if (module->sharing != BERTH_MODULE_PRIVATE)
            continue;
        const struct gnu_hash *table = module_elf(module)->tables[ELF_GNU_HASH].data;
        if (table && !gnu_hash_next(table, hash, 0))
            continue;
        serves[i] = true;
        if (module_defines(module, name, elf_symbol_version(elf, index)))
            return;
    }
}

static void mark_serving(const struct link_job *job, bool *serves) {
    for (size_t i = 0; i < job->fresh.count; i++) {
        const struct elf *elf = module_elf(job->fresh.items[i]);
        size_t position = 0;
        for (const Elf64_Rela *each; (each = elf_next_reference(elf, &position));)
            mark_definers(&job->scope, serves, elf, ELF64_R_SYM(each->r_info));
    }
}

/* glibc compares each DT_NEEDED name of a scope's image with every loaded module, so opening many
 * modules with RTLD_GLOBAL would take cubic time. A large scope therefore loses the private modules
 * that the load neither needs nor binds to. */
static bool drop_idle_modules(const struct plan *plan, struct link_job *job) {
    struct list *scope = &job->scope;
    if (!job->needs_scope_image || scope->count < LARGE_SCOPE + job->fresh.count ||
        has_unbound_functions(plan->context))
        return true;
    struct list needed = {0};
    bool *serves = calloc(scope->count, sizeof *serves);
    bool whole = serves && module_add_closure(&needed, plan->root);
    size_t kept = 0;
    if (whole)
        mark_serving(job, serves);
    for (size_t i = 0; whole && i < scope->count; i++) {
        struct module *module = scope->items[i];
        if (serves[i] || module->sharing != BERTH_MODULE_PRIVATE || list_has(&needed, module))
            scope->items[kept++] = module;
    }
    scope->count = whole ? kept : scope->count;
    free(serves);
    list_free(&needed);
    return whole;
}

/* As in a process, the program and what is global come before a later module's own symbols. */
bool scope_of_load(const struct plan *plan, struct link_job *job) {
    const struct load_options *options = plan->options;
    struct list *scope = &job->scope;
    bool root_first = options->own_symbols_first || options->kind == BERTH_REQUEST_PROGRAM;
    if (root_first && !module_add_closure(scope, plan->root))
        return false;
    size_t before = scope->count;
    if (!add_global(plan->context, scope))
        return false;
    job->needs_scope_image = scope->count > before;
    if (!module_add_closure(scope, plan->root))
        return false;
    before = scope->count;
    bool whole = add_groups(options->requester, scope);
    job->needs_scope_image |= scope->count > before;
    whole = whole && drop_idle_modules(plan, job);
    before = scope->count;
    whole = whole && add_unique_owners(plan, job);
    job->needs_scope_image |= scope->count > before;
    return whole;
}

bool scope_of_caller(struct module *caller, struct list *scope) {
    return add_global(caller->context, scope) && add_groups(caller, scope);
}

struct module *scope_owner_of(struct module *module, const char *name) {
    struct module *owner =
        defines_unique(module, name) ? earlier_owner(module->context, name) : NULL;
    return owner ? owner : module;
}
