/* Resolves the root's name, and then each module's DT_NEEDED names, breadth first. A name means a
 * module that the context or the plan has already, or else it adds a step for a shared or a private
 * one. Symbol versions are checked last. */
#include "plan.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/paths.h"
#include "base/text.h"
#include "berth_loader.h"
#include "config.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/runtime.h"
#include "elf/file.h"
#include "glibc/libraries.h"
#include "image/module.h"
#include "image/shared.h"
#include "newest.h"
#include "object/cache.h"
#include "object/inode.h"
#include "object/object.h"
#include "object/privileges.h"
#include "origin.h"
#include "resolution.h"
#include "script.h"
#include "versions.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OPEN_FILES = 256
};

static bool is_shared(const struct plan *plan, const char *name) {
    const struct config *config = &plan->context->runtime->config;
    const struct setting *share = NULL;
    if (plan->for_process)
        return name && (is_glibc_library(name) || starts_with(name, "linux-vdso.so"));
    for (size_t i = 0; name && (share = config_find(config, "search", "share", i)); i++)
        if (fnmatch(share->value, name, 0) == 0)
            return true;
    /* A contained context can end libgomp's threads, so there it is private. */
    bool may_be_private = plan->context->containment && name && starts_with(name, "libgomp.so");
    return name && !may_be_private && is_shared_by_default(name);
}

static berth_status search_for(struct plan *plan, const struct query *query,
                               struct resolution *found) {
    berth_status status = resolve_newest(plan->context, query, found);
    if (status == BERTH_NOT_FOUND && !plan->missing && !(plan->missing = strdup(query->name)))
        return fail_memory();
    return status;
}

static bool needs_shared(const struct module *requester) {
    return requester && requester->sharing == BERTH_MODULE_SHARED;
}

struct step *plan_step_of(const struct plan *plan, const struct module *module) {
    for (size_t i = plan->steps.count; i--;)
        if (((struct step *)plan->steps.items[i])->module == module)
            return plan->steps.items[i];
    return NULL;
}

berth_status plan_note_problem(struct plan *plan, struct step *step, berth_status status) {
    if (!plan->options->thorough || status == BERTH_LIMIT)
        return status;
    if (!plan->status && !(plan->first_problem = strdup(berth_error())))
        return fail_memory();
    plan->status = plan->status ? plan->status : status;
    return list_push_owned(&step->problems, strdup(berth_error())) ? BERTH_OK : fail_memory();
}

/* A module's request for a path goes by its spelling, as with ld.so. Programs rely on that: they
 * add a "./" to get the file that has replaced a loaded one. The host's goes by the absolute path,
 * which names the same module after a change of folder. So does a request for a module that has no
 * file to compare. */
static bool matches(const struct module *module, const struct query *query,
                    const struct object *object) {
    const struct object *own = module->target ? module->target->object : module->object;
    if (object)
        return own && module_is_findable(module) && object_is_same_file(own, object);
    if (query->requester && query->spelling && module->sharing == BERTH_MODULE_PRIVATE && own &&
        !own->from_bytes)
        return module_answers_to_path(module, query->spelling);
    return module_answers_to(module, query->name);
}

/* Whether the name is to be the host's instance. A trial links a private copy of a shared library
 * that is not open yet, since opening it would run its constructors. Under host_first, a dependency
 * that the host has is the host's, as with dlopen. */
static bool is_to_be_shared(const struct plan *plan, const struct module *requester,
                            const char *name) {
    bool is_listed = is_shared(plan, name);
    bool depends_on_host = is_listed ? plan->options->is_trial && name && !is_runtime_library(name)
                                     : plan->options->host_first && requester && name;
    struct shared *open = NULL;
    return depends_on_host ? shared_find(name, &open) == BERTH_OK && open : is_listed;
}

/* Finds a module of the context or the plan, by name or, given an object, by file. A shared library
 * can depend only on shared ones. Those that are shared merely for its sake serve no private
 * module. */
static struct module *find_known(const struct plan *plan, const struct query *query,
                                 const struct object *object) {
    const struct module *requester = query->requester;
    FOR_EACH_MODULE (module, plan->context)
        if ((!needs_shared(requester) || module->shared) && matches(module, query, object))
            return module_real(module);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = plan->steps.items[i];
        bool serves = needs_shared(requester) ? needs_shared(step->module) : !step->indirect;
        if (serves && matches(step->module, query, object))
            return step->module;
    }
    return NULL;
}

static berth_status add_step(struct plan *plan, const char *name, struct module *requester,
                             berth_sharing sharing, struct step **out) {
    const struct step *above = plan_step_of(plan, requester);
    if (above && above->depth >= MAX_DEPTH)
        return fail(BERTH_LIMIT, "cannot load %s: dependencies nest deeper than the limit of %d",
                    path_for_people(plan->options->name), MAX_DEPTH);
    lock();
    size_t count = plan->context->modules.count + plan->steps.count;
    unlock();
    if (count >= MAX_MODULES)
        return fail(BERTH_LIMIT, "cannot load %s: over the limit of %d modules in a context",
                    path_for_people(plan->options->name), MAX_MODULES);
    struct step *step = calloc(1, sizeof *step);
    if (!list_push_owned(&plan->steps, step))
        return fail_memory();
    if (!(step->module = module_new(plan->context, name, sharing))) {
        free(list_pop(&plan->steps));
        return fail_memory();
    }
    step->module->requester = requester;
    step->module->group = ((struct step *)plan->steps.items[0])->module;
    step->depth = above ? above->depth + 1 : 0;
    step->indirect = needs_shared(requester) && !is_shared(plan, name);
    *out = step;
    return BERTH_OK;
}

/* Moves the resolution into the step. Past MOST_OPEN_FILES steps the object's descriptor is given
 * up at once, so that a large plan does not run out of them. Such a module copies its code. */
static void adopt(const struct plan *plan, struct step *step, struct resolution *resolution) {
    step->resolution = *resolution;
    step->module->object = step->loading = resolution->object;
    step->resolution.object = NULL;
    *resolution = (struct resolution){0};
    if (step->loading && plan->steps.count > MOST_OPEN_FILES) {
        object_loaded(step->loading);
        step->loading = NULL;
    }
}

static berth_status describe_shared(const struct plan *plan, struct step *step, const char *loader,
                                    const char *rule) {
    struct object_result file;
    berth_status status =
        object_open(step->module->shared->path, (struct object_policy){SNAPSHOT_NO, false}, &file);
    adopt(plan, step,
          &(struct resolution){.object = file.object,
                               .loader = strdup(loader),
                               .rule = strdup(rule),
                               .by_system = true});
    return status;
}

/* Opens one of glibc's libraries, since that is the only way to learn which file glibc takes. */
static berth_status describe_glibcs_choice(struct plan *plan, struct step *step) {
    berth_status status = shared_open(step->module->name, NULL, &step->module->shared);
    return status ? plan_note_problem(plan, step, status)
                  : describe_shared(plan, step, "system", "left to ld.so");
}

/* Plans a shared library, as the host's instance if there is one. Otherwise glibc's own libraries
 * are left to glibc, and the others are found like any dependency. `found` may hold what a search
 * has found already. */
static berth_status plan_shared(struct plan *plan, const struct query *query, const char *name,
                                struct resolution *found, struct module **out) {
    struct step *step = NULL;
    bool thorough = plan->options->thorough;
    bool left_to_glibc = is_runtime_library(name) && !thorough;
    berth_status status =
        add_step(plan, name, (struct module *)query->requester, BERTH_MODULE_SHARED, &step);
    if (status)
        return status;
    *out = step->module;
    if (!left_to_glibc || is_sanitizer_runtime(name))
        status = shared_find(name, &step->module->shared);
    if (status || left_to_glibc || step->module->shared)
        return !status && thorough ? describe_shared(plan, step, "host", "already loaded") : status;
    if (is_runtime_library(name) && !is_sanitizer_runtime(name))
        return describe_glibcs_choice(plan, step);
    if (!resolution_is_found(found))
        status = search_for(plan, query, found);
    adopt(plan, step, found);
    return status ? plan_note_problem(plan, step, status) : BERTH_OK;
}

static berth_status plan_private(struct plan *plan, const struct query *query,
                                 struct resolution *found, berth_status search,
                                 struct module **out) {
    struct step *step = NULL;
    if (search && (!plan->options->thorough || search == BERTH_LIMIT))
        return search;
    berth_status status =
        add_step(plan, query->name, (struct module *)query->requester, BERTH_MODULE_PRIVATE, &step);
    if (status)
        return status;
    *out = step->module;
    adopt(plan, step, found);
    if (query->spelling && strcmp(query->spelling, query->name) != 0 &&
        !(step->module->spelling = strdup(query->spelling)))
        return fail_memory();
    return search ? plan_note_problem(plan, step, search) : BERTH_OK;
}

static berth_status plan_name(struct plan *plan, struct query query, struct module **out);

static berth_status plan_found(struct plan *plan, const struct query *query,
                               struct resolution *found, struct module **out) {
    if (found->script) {
        berth_status status =
            script_add_words(plan->context, &plan->prefix, plan->options->name, query->name, found);
        return status ? status
                      : plan_name(plan,
                                  (struct query){.name = plan->prefix.items[0],
                                                 .for_process = query->for_process,
                                                 .kind = BERTH_REQUEST_PROGRAM},
                                  out);
    }
    const struct object *object = found->object;
    if (object && (*out = find_known(plan, query, object)))
        return BERTH_OK;
    /* A shared library may have been asked for as libm.so or by a path, so its soname decides. */
    const char *soname = object && query->kind == BERTH_REQUEST_LIBRARY ? object->elf.soname : NULL;
    if (!query->bytes && is_to_be_shared(plan, query->requester, soname))
        return (*out = find_known(plan, &(struct query){soname, query->requester}, NULL))
                   ? BERTH_OK
                   : plan_shared(plan, query, soname, found, out);
    return plan_private(plan, query, found, BERTH_OK, out);
}

static berth_status plan_query(struct plan *plan, const struct query *query, struct module **out) {
    struct resolution found = {0};
    berth_status status = BERTH_OK;
    bool library = query->kind == BERTH_REQUEST_LIBRARY && !query->bytes;
    if ((*out = find_known(plan, query, NULL)))
        return BERTH_OK;
    if (library &&
        (needs_shared(query->requester) || is_to_be_shared(plan, query->requester, query->name)))
        status = plan_shared(plan, query, query->name, &found, out);
    else if ((status = search_for(plan, query, &found)))
        status = plan_private(plan, query, &found, status, out);
    else
        status = plan_found(plan, query, &found, out);
    resolution_free(&found);
    return status;
}

/* A module's path means what it does to the context's code, and any other what it does to the
 * context's host. The host's spelling means nothing in a context with a folder of its own. */
static berth_status plan_name(struct plan *plan, struct query query, struct module **out) {
    bool has_token = query.requester && strchr(query.name, '$');
    char *expanded =
        has_token ? expand_origin(query.requester, query.name, strlen(query.name)) : NULL;
    char *absolute = NULL;
    if (has_token)
        query.name = expanded;
    if (query.name && strchr(query.name, '/')) {
        struct context *asker = query.requester ? plan->context : plan->context->opener;
        query.spelling = query.requester || !plan->context->containment ? query.name : NULL;
        query.name = absolute = context_absolute_path(asker, query.name);
    }
    berth_status status =
        query.name ? plan_query(plan, &query, out) : fail_system("cannot find a path");
    free(absolute);
    free(expanded);
    return status;
}

/* An executable that berth cannot give libraries to gets them from its own interpreter, or has
 * none. So its dependencies are not planned. */
static bool has_foreign_dependencies(const struct object *object) {
    return object->elf.executable && object_why_no_paths(object) != NULL;
}

static berth_status plan_dependencies(struct plan *plan, struct module *module) {
    if (!module->object || !module_elf(module)->needed_count ||
        has_foreign_dependencies(module->object))
        return BERTH_OK;
    const struct elf *elf = module_elf(module);
    if (!(module->needed = calloc(elf->needed_count, sizeof(struct module *))))
        return fail_memory();
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < elf->needed_count && !status; i++) {
        struct query query = {
            .name = elf_needed(elf, i), .requester = module, .for_process = plan->for_process};
        status = plan_name(plan, query, &module->needed[i]);
        module->needed_count += !status;
    }
    return status;
}

static berth_status check_versions(struct plan *plan, struct step *step) {
    struct list problems = {0};
    const struct module *module = step->module;
    berth_status status =
        module->needed_count || (module->object && !module_elf(module)->executable)
            ? versions_check(module, &problems)
            : BERTH_OK;
    for (size_t i = 0; i < problems.count && !status; i++) {
        struct text text = {0};
        module_add_chain(&text, module->object->path, module->requester);
        error_set("cannot load %s: %s", text.failed ? module->name : text.data,
                  (char *)problems.items[i]);
        free(text.data);
        status = plan_note_problem(plan, step, BERTH_BAD_MODULE);
    }
    list_free_with_items(&problems);
    return status;
}

berth_status plan_build(struct plan *plan, struct context *context,
                        const struct load_options *options) {
    *plan = (struct plan){
        .context = context, .options = options, .for_process = options->as_in_process};
    lock();
    plan->generation = context->modules.generation;
    unlock();
    struct query query = {options->name, options->requester,   options->kind,   options->bytes,
                          options->size, options->for_process, options->by_host};
    berth_status status = plan_name(plan, query, &plan->root);
    if (options->only_if_loaded)
        return status;
    bool is_executable = !status && plan->root->object && module_elf(plan->root)->executable;
    plan->for_process |= is_executable && options->for_process;
    if (is_executable && options->takes_process)
        context->modules.in_place = true;
    for (size_t i = 0; i < plan->steps.count && !status; i++)
        status = plan_dependencies(plan, ((struct step *)plan->steps.items[i])->module);
    for (size_t i = 0; i < plan->steps.count && !status; i++)
        status = check_versions(plan, plan->steps.items[i]);
    return status;
}

void plan_free(struct plan *plan) {
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct step *step = plan->steps.items[i];
        if (step->loading)
            object_loaded(step->loading);
        if (step->module)
            module_free(step->module);
        resolution_free(&step->resolution);
        list_free_with_items(&step->problems);
    }
    list_free_with_items(&plan->steps);
    list_free_with_items(&plan->prefix);
    free(plan->missing);
    free(plan->first_problem);
    *plan = (struct plan){0};
}
