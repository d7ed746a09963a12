/* The public functions that open, find, reset, save, restore, unload and close contexts. A
 * berth_context is a counted reference to a struct context. These functions check their arguments,
 * and leave the work to context/ and contain/. */
#include "base/error.h"
#include "base/lock.h"
#include "base/sized_struct.h"
#include "contain/checkpoint/checkpoint.h"
#include "contain/containment.h"
#include "contain/kernel/descriptors.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/runtime.h"
#include "context/unload.h"
#include "contexts_service.h"
#include "run/served.h"
#include "wiring.h"

#include <stdlib.h>
#include <string.h>

#define SMALLEST_STACK ((size_t)64 << 10)
#define LARGEST_STACK ((size_t)64 << 30)

static berth_status read_context_options(const berth_runtime *runtime,
                                         const berth_context_options *given,
                                         berth_context_options *options) {
    berth_status status = read_options(options, sizeof *options, given, "berth_context_options");
    if (!status &&
        (options->flags & ~(uint32_t)(BERTH_CONTEXT_CONTAINED | BERTH_CONTEXT_HOSTS_LOCALE)))
        return fail(BERTH_INVALID, "berth_context_options has unknown flags");
    options->flags |= runtime->config.contained ? BERTH_CONTEXT_CONTAINED : 0;
    bool is_ordinary = !(options->flags & BERTH_CONTEXT_CONTAINED);
    if (!status && options->memory_limit && is_ordinary)
        return fail(BERTH_INVALID, "only a contained context can have a memory_limit");
    if (!status && is_ordinary &&
        (options->folder || options->environment || options->streams || options->stack_size))
        return fail(BERTH_INVALID, "only a contained context can have a folder, an environment, "
                                   "streams or a stack_size of its own");
    if (!status && options->stack_size &&
        (options->stack_size < SMALLEST_STACK || options->stack_size > LARGEST_STACK))
        return fail(BERTH_INVALID, "a stack_size must lie between 64 KiB and 64 GiB");
    options->memory_limit =
        options->memory_limit ? options->memory_limit : runtime->config.memory_limit;
    return status;
}

/* Unloads a context that could not be set up. The message of the error is copied first, since the
 * unload may call the host, whose calls to berth could replace it. */
static berth_status give_up(struct context *context, berth_status status) {
    char *cause = strdup(berth_error());
    context_unload(context, 0);
    context_release(context);
    status = cause ? fail(status, "%s", cause) : fail_memory();
    free(cause);
    return status;
}

static berth_status create(berth_runtime *runtime, berth_context_options options,
                           struct context **out) {
    bool is_contained = options.flags & BERTH_CONTEXT_CONTAINED;
    wire_process();
    berth_status status = is_contained ? containment_prepare() : BERTH_OK;
    status = status ? status : context_create(runtime, options.name, resources_size(false), out);
    if (status || !is_contained)
        return status;
    status = containment_begin(*out, &options);
    return status ? give_up(*out, status) : BERTH_OK;
}

berth_status berth_context_open_with(berth_runtime *runtime, const berth_context_options *given,
                                     berth_context **out) {
    berth_context_options options;
    if (!runtime || !out)
        return fail(BERTH_INVALID, "berth_context_open needs a runtime and a place for the result");
    *out = NULL;
    berth_status status = read_context_options(runtime, given, &options);
    berth_context *reference = status ? NULL : calloc(1, sizeof *reference);
    if (!reference)
        return status ? status : fail_memory();
    reference->owner = true;
    if ((status = create(runtime, options, &reference->context)))
        free(reference);
    else
        *out = reference;
    return status;
}

berth_status berth_context_open(berth_runtime *runtime, const char *name, berth_context **out) {
    return berth_context_open_with(
        runtime, &(berth_context_options){sizeof(berth_context_options), .name = name}, out);
}

berth_status berth_context_terminate(berth_context *reference, int timeout_ms) {
    berth_status status = reference ? context_prepare_termination(reference->context)
                                    : fail(BERTH_INVALID, "the context is NULL");
    return status ? status : context_unload(reference->context, timeout_ms);
}

berth_status berth_context_unload(berth_context *reference, int timeout_ms) {
    return reference ? context_unload(reference->context, timeout_ms)
                     : fail(BERTH_INVALID, "the context is NULL");
}

berth_status berth_context_reset(berth_context *reference) {
    return reference ? reset_with_served(reference->context)
                     : fail(BERTH_INVALID, "the context is NULL");
}

berth_status berth_context_checkpoint(berth_context *reference) {
    return reference ? context_save(reference->context, NULL)
                     : fail(BERTH_INVALID, "the context is NULL");
}

berth_status berth_context_restore(berth_context *reference) {
    return reference ? context_restore(reference->context, NULL)
                     : fail(BERTH_INVALID, "the context is NULL");
}

berth_status berth_context_save(berth_context *reference, berth_checkpoint **out) {
    if (!reference || !out)
        return fail(BERTH_INVALID, "berth_context_save needs a context and a place for the result");
    *out = NULL;
    return context_save(reference->context, out);
}

berth_status berth_context_restore_to(berth_context *reference, berth_checkpoint *checkpoint) {
    if (!reference || !checkpoint)
        return fail(BERTH_INVALID, "berth_context_restore_to needs a context and a checkpoint");
    return context_restore(reference->context, checkpoint);
}

void berth_checkpoint_close(berth_checkpoint *checkpoint) {
    if (checkpoint)
        checkpoint_close(checkpoint);
}

static berth_status pass_descriptor(berth_context *reference, int descriptor,
                                    berth_status (*pass)(struct context *, int)) {
    berth_status status = context_admit(reference);
    if (status)
        return status;
    if (reference->context->containment)
        status = pass(reference->context, descriptor);
    else
        status = fail(BERTH_INVALID, "only a contained context owns descriptors");
    context_leave(reference->context);
    return status;
}

berth_status berth_context_give_descriptor(berth_context *reference, int descriptor) {
    return pass_descriptor(reference, descriptor, descriptor_give);
}

berth_status berth_context_take_descriptor(berth_context *reference, int descriptor) {
    return pass_descriptor(reference, descriptor, descriptor_take);
}

berth_status berth_context_interrupt(berth_context *reference) {
    return reference ? context_interrupt(reference->context)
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

/* Wraps the caller's counted reference to `context` in a berth_context, or releases it on failure.
 * The result is no owner, so closing it does not unload the context. */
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
