/* The public functions that open, find, unload and close contexts. */
#include "base/error.h"
#include "base/lock.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/runtime.h"
#include "context/unload.h"
#include "contexts_service.h"
#include "load/reset.h"
#include "wiring.h"

#include <stdlib.h>

berth_status berth_context_open(berth_runtime *runtime, const char *name, berth_context **out) {
    if (!runtime || !out)
        return fail(BERTH_INVALID, "berth_context_open needs a runtime and a place for the result");
    *out = NULL;
    berth_context *reference = wire_process() ? malloc(sizeof *reference) : NULL;
    if (!reference)
        return fail_memory();
    *reference = (berth_context){.owner = true};
    berth_status status = context_create(runtime, name, resources_size(), &reference->context);
    if (status)
        free(reference);
    else
        *out = reference;
    return status;
}

berth_status berth_context_unload(berth_context *reference, int timeout_ms) {
    return reference ? context_unload(reference->context, timeout_ms)
                     : fail(BERTH_INVALID, "the context is NULL");
}

berth_status berth_context_reset(berth_context *reference) {
    return reference ? context_reset(reference->context)
                     : fail(BERTH_INVALID, "the context is NULL");
}

void berth_context_close(berth_context *reference) {
    if (!reference)
        return;
    child_forget(reference);
    if (reference->owner) {
        context_request_unload(reference->context);
        context_try_finish(reference->context);
    }
    context_release(reference->context);
    free(reference);
}

/* Takes over a reference to the struct. */
static berth_status hand_out(struct context *context, berth_context **out) {
    if (!(*out = malloc(sizeof **out))) {
        context_release(context);
        return fail_memory();
    }
    **out = (berth_context){.context = context};
    return BERTH_OK;
}

berth_status berth_context_find(berth_runtime *runtime, const char *name, berth_context **out) {
    if (!runtime || !name || !out)
        return fail(BERTH_INVALID, "berth_context_find was given a NULL argument");
    *out = NULL;
    lock();
    struct context *context = context_named_locked(runtime, name);
    if (context)
        context->references++;
    unlock();
    return context ? hand_out(context, out)
                   : fail(BERTH_NOT_FOUND, "there is no open context named \"%s\"", name);
}

berth_status berth_context_find_address(berth_runtime *runtime, const void *address,
                                        berth_context **out) {
    if (!runtime || !out)
        return fail(BERTH_INVALID, "berth_context_find_address was given a NULL argument");
    *out = NULL;
    struct context *context = NULL;
    lock();
    TAILQ_FOREACH (context, &runtime->contexts, in_runtime)
        if (!context->life.sealed && context_module_at(context, (uintptr_t)address)) {
            context->references++;
            break;
        }
    unlock();
    return context ? hand_out(context, out)
                   : fail(BERTH_NOT_FOUND, "%p lies in none of the runtime's contexts", address);
}
