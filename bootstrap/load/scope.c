#include "scope.h"

#include "base/list.h"
#include "base/lock.h"
#include "berth_loader.h"
#include "context/context.h"
#include "context/modules.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "image/image.h"
#include "image/module.h"
#include "resolve/plan.h"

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

/* What was loaded with the module, then with the one that opened those, and so on. A library that
 * the host has loaded stands where a program would, and a program's plugins may use its symbols. */
static bool add_groups(struct module *module, struct list *scope) {
    for (; module; module = module->group->requester)
        if (!module_add_closure(scope, module->group))
            return false;
    return true;
}

static bool add_owner(const struct plan *plan, struct link_job *job, const char *name,
                      bool is_thread_local) {
    FOR_EACH_MODULE (entry, plan->context) {
        struct module *module = module_real(entry);
        const Elf64_Sym *symbol =
            module->object && module_is_findable(module) && module_elf(module)->has_unique
                ? elf_find(module_elf(module), name, NULL)
                : NULL;
        if (symbol && ELF64_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE)
            return list_push_once(&job->unique_owners, module) &&
                   (!is_thread_local || list_push_once(&job->scope, module));
    }
    return true;
}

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
    bool whole = add_groups(options->requester, scope) && add_unique_owners(plan, job);
    job->needs_scope_image |= scope->count > before;
    return whole;
}

bool scope_of_caller(struct module *caller, struct list *scope) {
    return add_global(caller->context, scope) && add_groups(caller, scope);
}
