/* Walks a thorough plan depth first. A module that is needed again is reported as repeated, without
 * its dependencies. */
#include "explain.h"

#include "base/error.h"
#include "base/list.h"
#include "berth_loader.h"
#include "context/context.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "image/module.h"
#include "load/driver.h"
#include "object/checked_files.h"
#include "object/object.h"
#include "object/privileges.h"
#include "program.h"
#include "resolve/newest.h"
#include "resolve/plan.h"
#include "resolve/resolution.h"

struct explanation {
    struct plan *plan;
    const struct program *program; /* may be NULL */
    struct list visited;
    void (*visit)(const berth_resolution *resolution, void *user);
    void *user;
};

static const void *const none[] = {NULL};

static uint32_t traits_of(const struct object *object) {
    const struct elf *elf = &object->elf;
    bool opens =
        object->for_process ? object->traits & FILE_OPENS_LIBRARIES : elf_opens_libraries(elf);
    bool uses = object->for_process ? object->traits & FILE_USES_SERVICES
                                    : elf_imports(elf, "berth_service");
    uint32_t traits =
        (opens ? BERTH_TRAIT_OPENS_LIBRARIES : 0U) | (uses ? BERTH_TRAIT_USES_SERVICES : 0U);
    if (!elf->executable)
        return traits;
    if (object_why_no_paths(object))
        traits |= elf->interpreter ? BERTH_TRAIT_FOREIGN : BERTH_TRAIT_STATIC;
    return traits | BERTH_TRAIT_EXECUTABLE;
}

static void describe_object(berth_resolution *out, const struct object *object) {
    if (!object)
        return;
    const Elf64_Phdr *tls = elf_segment(&object->elf, PT_TLS);
    out->bytes = object->from_bytes ? object->bytes : NULL;
    out->byte_count = out->bytes ? object->size : 0;
    out->traits |= traits_of(object);
    out->glibc_version = elf_oldest_glibc(&object->elf);
    out->thread_local_size = tls ? tls->p_memsz + tls->p_align : 0;
}

static void describe_finding(berth_resolution *out, const struct resolution *found,
                             const struct object *object) {
    out->path = object ? object->path : found->path;
    out->loader = out->path ? found->loader : NULL;
    out->rule = out->path ? found->rule : NULL;
    if (found->by_system)
        out->traits |= BERTH_TRAIT_SYSTEMS;
}

static void describe_step(berth_resolution *out, const struct step *step) {
    describe_finding(out, &step->resolution, step->module->object);
    if (!out->repeated) {
        out->attempts = (const berth_attempt *const *)step->resolution.attempts.items;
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
    const struct plan *plan = explanation->plan;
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
    describe_object(&out, module->object);
    if (step)
        describe_step(&out, step);
    if (depth == 0 && explanation->program)
        describe_program(&out, explanation->program);
    if (depth == 0 && plan->prefix.count)
        out.script_words = (const char *const *)plan->prefix.items + 2;
    explanation->visit(&out, explanation->user);
    if (out.repeated || !step)
        return;
    list_push(&explanation->visited, (void *)module);
    for (size_t i = 0; i < module->needed_count; i++)
        visit_tree(explanation, module->needed[i], elf_needed(module_elf(module), i), depth + 1);
}

/* The lists first get a NULL at their end, since the visitor is given them as plain arrays. */
static berth_status visit_plan(struct explanation *explanation) {
    struct plan *plan = explanation->plan;
    bool whole = list_reserve(&explanation->visited, plan->steps.count);
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct step *step = plan->steps.items[i];
        whole &= list_push(&step->problems, NULL) && list_push(&step->resolution.attempts, NULL);
    }
    if (plan->prefix.count && (whole &= list_push(&plan->prefix, NULL)))
        list_pop(&plan->prefix); /* the NULL stays in place */
    if (whole)
        visit_tree(explanation, plan->root,
                   plan->prefix.count ? plan->prefix.items[0] : plan->options->name, 0);
    list_free(&explanation->visited);
    if (!whole)
        return fail_memory();
    return plan->status ? fail(plan->status, "%s", plan->first_problem) : BERTH_OK;
}

berth_status program_explain(struct program *program,
                             void (*visit)(const berth_resolution *resolution, void *user),
                             void *user) {
    return visit_plan(&(struct explanation){&program->driver.plan, program, {0}, visit, user});
}

berth_status tree_explain(struct context *context, const char *name, berth_request_kind kind,
                          void (*visit)(const berth_resolution *resolution, void *user),
                          void *user) {
    struct driver driver = {
        {.name = name, .kind = kind, .for_process = true, .as_in_process = true, .thorough = true},
        LOAD_PLAN};
    berth_status status = driver_run(&driver, context);
    if (!status)
        status = visit_plan(&(struct explanation){&driver.plan, NULL, {0}, visit, user});
    driver_free(&driver);
    return status;
}

berth_status name_explain(struct context *context, const char *name, berth_request_kind kind,
                          void (*visit)(const berth_resolution *resolution, void *user),
                          void *user) {
    struct resolution found = {0};
    berth_status status =
        resolve_newest(context, &(struct query){name, .kind = kind, .for_process = true}, &found);
    berth_resolution out = {sizeof out, name, .attempts = (const berth_attempt *const *)none,
                            .problems = (const char *const *)none};
    describe_object(&out, found.object);
    describe_finding(&out, &found, found.object);
    if (!status)
        visit(&out, user);
    resolution_free(&found);
    return status;
}
