/* Resolving without loading. */
#include "program.h"

#include "image/shared.h"

#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_UNDEFINED = 20
};

struct explanation {
    struct program *program;
    struct list visited;
    void (*visit)(const berth_resolution *resolution, void *user);
    void *user;
};

static bool defines(const struct module *module, const char *name, const char *version) {
    if (module->object)
        return elf_find(module_elf(module), name, version) != NULL;
    return module->shared && shared_symbol(module->shared, name, version);
}

/* As linking would look: in the scope, then in the host, which gets libm for whoever needs it. */
static bool is_defined(const struct list *scope, const char *name, const char *version) {
    struct shared *libm = NULL;
    for (size_t i = 0; i < scope->count; i++)
        if (defines(scope->items[i], name, version))
            return true;
    return hook_find(name) || host_symbol(name, version) ||
           (shared_open(LIBM_SO, NULL, &libm) == BERTH_OK && host_symbol(name, version));
}

static berth_status note_undefined(struct plan *plan, struct step *step, const struct list *scope) {
    const struct elf *elf = module_elf(step->module);
    berth_status status = BERTH_OK;
    for (size_t i = 1; i < elf->symbol_count && !status && step->problems.count < MAX_UNDEFINED;
         i++) {
        const Elf64_Sym *symbol = elf_symbol(elf, i);
        const char *name = elf_symbol_name(elf, symbol);
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
            !is_defined(scope, name, elf_symbol_version(elf, i)) && elf_relocates(elf, i))
            status =
                plan_note_problem(plan, step,
                                  fail(BERTH_BAD_MODULE, "cannot load %s: undefined symbol: %s",
                                       path_for_people(step->module->object->path), name));
    }
    return status;
}

/* With a library missing, its symbols would only bury that. */
static berth_status note_all_undefined(struct program *program) {
    struct plan *plan = &program->plan;
    if (plan->status || program->route != ROUTE_LIBRARY)
        return BERTH_OK;
    struct list scope = {0};
    bool whole = module_add_closure(&scope, plan->root);
    lock();
    for (size_t i = 0; i < plan->context->global_scope.count; i++)
        whole &= list_push_once(&scope, plan->context->global_scope.items[i]);
    unlock();
    berth_status status = whole ? BERTH_OK : fail_memory();
    for (size_t i = 0; i < plan->steps.count && !status; i++) {
        struct step *step = plan->steps.items[i];
        if (step->module->sharing == BERTH_MODULE_PRIVATE)
            status = note_undefined(plan, step, &scope);
    }
    list_free(&scope);
    return status;
}

static void describe_step(berth_resolution *out, const struct step *step) {
    const struct resolution *found = &step->resolution;
    out->path = step->module->object ? step->module->object->path : found->path;
    out->loader = out->path ? found->loader : NULL;
    out->rule = out->path ? found->rule : NULL;
    if (!out->repeated) {
        out->attempts = (const berth_attempt *const *)found->attempts.items;
        out->problems = (const char *const *)step->problems.items;
    }
}

static void describe_program(berth_resolution *out, const struct program *program) {
    static const char *const routes[] = {"context", "context", "process", "loader"};
    out->entry = program->entry;
    out->route = program->reason ? routes[program->route] : NULL;
    out->route_reason = program->reason;
}

static void visit_tree(struct explanation *explanation, const struct module *module,
                       const char *name, unsigned depth) {
    static const void *const none[] = {NULL};
    const struct plan *plan = &explanation->program->plan;
    const struct step *step = plan_step_of(plan, module);
    berth_resolution out = {.size = sizeof out,
                            .name = name,
                            .path = module_path(module),
                            .loader = "context",
                            .rule = "already loaded",
                            .sharing = module->context == plan->context ? module->sharing
                                                                        : BERTH_MODULE_IMPORTED,
                            .depth = depth,
                            .repeated = list_has(&explanation->visited, module),
                            .attempts = (const berth_attempt *const *)none,
                            .problems = (const char *const *)none};
    if (step)
        describe_step(&out, step);
    if (depth == 0)
        describe_program(&out, explanation->program);
    explanation->visit(&out, explanation->user);
    if (out.repeated || !step)
        return;
    list_push(&explanation->visited, (void *)module);
    for (size_t i = 0; i < module->needed_count; i++)
        visit_tree(explanation, module->needed[i], elf_needed(module_elf(module), i), depth + 1);
}

static berth_status visit_plan(struct explanation *explanation) {
    struct plan *plan = &explanation->program->plan;
    bool whole = list_reserve(&explanation->visited, plan->steps.count);
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct step *step = plan->steps.items[i];
        whole &= list_push(&step->problems, NULL) && list_push(&step->resolution.attempts, NULL);
    }
    if (whole)
        visit_tree(explanation, plan->root,
                   plan->prefix.count ? plan->prefix.items[0] : plan->load->name, 0);
    list_free(&explanation->visited);
    if (!whole)
        return fail_memory();
    return plan->status ? fail(plan->status, "%s", plan->first_problem) : BERTH_OK;
}

berth_status berth_context_explain(berth_context *reference, const char *name,
                                   const berth_run_options *options,
                                   void (*visit)(const berth_resolution *resolution, void *user),
                                   void *user) {
    struct program program;
    berth_status status = visit ? program_init(&program, name, options)
                                : fail(BERTH_INVALID, "berth_context_explain needs a visitor");
    if (status || (status = context_admit(reference)))
        return status;
    struct context *context = reference->context;
    program.load.thorough = true;
    if (!(status = environment_begin(context->runtime))) {
        status = program_plan(&program, context);
        environment_end(context->runtime);
    }
    status = status ? status : note_all_undefined(&program);
    status = status ? status : visit_plan(&(struct explanation){&program, {0}, visit, user});
    program_clear(&program);
    context_leave(context);
    return status;
}
