/* The public functions that report on contexts: their state, modules, holders and usage. A list is
 * copied under the lock and visited without it, so a visitor may call berth. */
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/sized_struct.h"
#include "contain/containment.h"
#include "context/context.h"
#include "context/hold_report.h"
#include "context/modules.h"
#include "context/runtime.h"
#include "image/module.h"
#include "run/launch.h"
#include "run/shutdown_signals.h"

#include <stdlib.h>
#include <string.h>

berth_state berth_context_state(berth_context *reference) {
    return reference ? context_state(reference->context) : BERTH_STATE_GONE;
}

uint64_t berth_context_id(berth_context *reference) {
    return reference ? reference->context->id : 0;
}

const char *berth_context_name(berth_context *reference) {
    return reference ? reference->context->name : NULL;
}

int berth_context_shutdown_signal(berth_context *reference) {
    return reference ? shutdown_signal_of(reference->context) : 0;
}

berth_status berth_runtime_contexts(berth_runtime *runtime,
                                    void (*visit)(berth_context *context, void *user), void *user) {
    if (!runtime || !visit)
        return fail(BERTH_INVALID, "berth_runtime_contexts was given a NULL argument");
    struct list contexts = {0};
    struct context *context = NULL;
    bool whole = true;
    lock();
    TAILQ_FOREACH (context, &runtime->contexts, in_runtime)
        whole = whole && contexts_push_locked(&contexts, context);
    unlock();
    for (size_t i = 0; whole && i < contexts.count; i++)
        visit(&(berth_context){.context = contexts.items[i]}, user);
    contexts_release(&contexts);
    return whole ? BERTH_OK : fail_memory();
}

/* One block for free(): the struct, and then its two strings. */
static berth_module_info *describe(const char *name, const char *path, berth_sharing sharing,
                                   void *dl_handle) {
    berth_module_info *info = malloc(sizeof *info + strlen(name) + strlen(path) + 2);
    if (!info)
        return NULL;
    char *name_copy = (char *)(info + 1);
    char *path_copy = stpcpy(name_copy, name) + 1;
    stpcpy(path_copy, path);
    *info = (berth_module_info){sizeof *info, name_copy, path_copy, sharing, dl_handle};
    return info;
}

/* glibc's handle for a module is its link map. An unload or a reset changes that without the lock,
 * so a private module is listed without a handle while one is under way. */
static berth_module_info *describe_module(struct module *module) {
    const struct module *real = module_real(module);
    const struct context_life *life = &real->context->life;
    bool is_changing = life->sealed && life->epoch != EPOCH_FROZEN;
    void *handle = is_changing ? NULL : real->map;
    if (real->shared)
        handle = real->shared->handle;
    return describe(module->name, module_path(module), module->sharing, handle);
}

berth_status berth_context_modules(berth_context *reference,
                                   void (*visit)(const berth_module_info *module, void *user),
                                   void *user) {
    if (!reference || !visit)
        return fail(BERTH_INVALID, "berth_context_modules was given a NULL argument");
    struct list modules = {0};
    bool whole = true;
    lock();
    FOR_EACH_MODULE (module, reference->context)
        if (module_is_findable(module))
            whole = whole && list_push_owned(&modules, describe_module(module));
    for (const struct launch *each = launches_of(reference->context); each; each = each->next)
        if (each->is_loaded)
            whole = whole && list_push_owned(&modules, describe(each->name, each->public.path,
                                                                BERTH_MODULE_PRIVATE, NULL));
    unlock();
    for (size_t i = 0; whole && i < modules.count; i++)
        visit(modules.items[i], user);
    list_free_with_items(&modules);
    return whole ? BERTH_OK : fail_memory();
}

berth_status berth_context_holders(berth_context *reference,
                                   void (*visit)(const berth_holder *holder, void *user),
                                   void *user) {
    if (!reference || !visit)
        return fail(BERTH_INVALID, "berth_context_holders was given a NULL argument");
    return context_visit_holders(reference->context, visit, user) ? BERTH_OK : fail_memory();
}

berth_status berth_context_usage(berth_context *reference, berth_usage *usage) {
    if (!reference || !usage || !HAS_MEMBER(usage, berth_usage, memory))
        return fail(BERTH_INVALID,
                    "berth_context_usage needs a context, and a berth_usage with its size set");
    if (!reference->context->containment)
        return fail(BERTH_INVALID, "only a contained context knows what it uses");
    if (!context_enter(reference->context))
        return fail(BERTH_CLOSED, "the context is gone, or is being unloaded or reset");
    berth_usage known = containment_usage(reference->context);
    context_leave(reference->context);
    /* A host that was built with an older header has a shorter struct. */
    known.size = usage->size < known.size ? usage->size : known.size;
    memcpy(usage, &known, known.size);
    return BERTH_OK;
}
