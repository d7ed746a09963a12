/* Most entries of the contexts service are the public functions themselves. Only opening differs:
 * the new context becomes a child of the caller's, and is closed when its parent goes. The table
 * lies here, and not in services/, because that layer may not call the public functions of this
 * one. */
#include "contexts_service.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/sized_struct.h"
#include "berth_app.h"
#include "contain/kernel/descriptors.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/resource.h"
#include "services/services.h"

#include <stdlib.h>
#include <unistd.h>

static struct list *children_of(const struct context *context) {
    return resource_state(context, &child_resource);
}

/* Makes the child a holder of its parent, since it may be given pointers into the parent. */
static berth_status adopt(struct context *parent, berth_context *child) {
    struct list *children = resource_use(parent, &child_resource);
    lock();
    berth_status status = list_reserve(children, 1)
                              ? context_depend_locked(child->context, parent, HOLD_CHILD)
                              : fail_memory();
    if (!status) {
        list_push(children, child);
        child->parent = child->context->opener = parent;
    }
    unlock();
    return status;
}

void child_forget(berth_context *reference) {
    if (!reference->parent)
        return;
    reference->context->opener = NULL;
    locked_remove(children_of(reference->parent), reference);
}

static void close_children(struct context *context) {
    for (void *child; locked_pop(children_of(context), &child);)
        berth_context_close(child);
}

const struct resource child_resource = {RESOURCE_STATE(struct list), .free = close_children,
                                        .no_checkpoint = "opened contexts"};

/* Gives the real descriptors for the streams of a contained parent's child. By default they are the
 * parent's own. In a process that the parent has forked, its numbers are the real ones. */
static berth_status find_streams(const struct context *parent, const int *given, int *streams) {
    for (int stream = 0; stream <= STDERR_FILENO; stream++) {
        bool is_given = given && given[stream] != -1;
        int number = is_given ? given[stream] : stream;
        int real = parent->life.has_process ? number : descriptor_real(parent, number);
        if (is_given && real < 0)
            return fail(BERTH_INVALID, "descriptor %d, for its stream %d, is not open", number,
                        stream);
        streams[stream] = is_given || real != stream ? real : -1;
    }
    return BERTH_OK;
}

/* A contained parent is the host of its contained child. So the options and their defaults are in
 * terms of the parent's folder, environment and descriptors. */
static berth_status open_for(struct context *parent, const berth_context_options *given,
                             berth_context **out) {
    static const char *const none[] = {NULL}; /* clearenv leaves no array */
    berth_context_options options;
    int streams[STDERR_FILENO + 1];
    if (!parent->containment ||
        read_options(&options, sizeof options, given, "berth_context_options") ||
        !(options.flags & BERTH_CONTEXT_CONTAINED || parent->runtime->config.contained))
        return berth_context_open_with(parent->runtime, given, out);
    char *folder =
        parent->containment->path_for_host(parent, options.folder ? options.folder : ".");
    berth_status status = folder ? find_streams(parent, options.streams, streams) : fail_memory();
    char **variables = context_environment(parent);
    options.size = sizeof options;
    options.folder = folder;
    options.streams = streams;
    if (!options.environment)
        options.environment = variables ? (const char *const *)variables : none;
    status = status ? status : berth_context_open_with(parent->runtime, &options, out);
    free(folder);
    return status;
}

static berth_status open_child_with(const berth_contexts_service *self,
                                    const berth_context_options *options, berth_context **out) {
    struct context *parent = SERVICES_OF(self, contexts)->context;
    berth_status status = context_admit_code(parent);
    if (status)
        return status;
    status = open_for(parent, options, out);
    if (!status && (status = adopt(parent, *out))) {
        berth_context_close(*out);
        *out = NULL;
    }
    context_leave(parent);
    return status;
}

static berth_status open_child(const berth_contexts_service *self, const char *name,
                               berth_context **out) {
    return open_child_with(
        self, &(berth_context_options){sizeof(berth_context_options), .name = name}, out);
}

const berth_contexts_service contexts_service = {
    .size = sizeof(berth_contexts_service),
    .open = open_child,
    .add_path = berth_context_add_path,
    .load = berth_context_load,
    .load_bytes = berth_context_load_bytes,
    .run = berth_context_run,
    .symbol = berth_context_symbol,
    .object = berth_context_object,
    .reset = berth_context_reset,
    .unload = berth_context_unload,
    .close = berth_context_close,
    .handle_enter = berth_handle_enter,
    .handle_leave = berth_handle_leave,
    .handle_close = berth_handle_close,
    .handle_call = berth_handle_call,
    .error = berth_error,
    .load_with = berth_context_load_with,
    .open_with = open_child_with,
    .terminate = berth_context_terminate,
    .usage = berth_context_usage,
    .free = berth_free,
    .checkpoint = berth_context_checkpoint,
    .restore = berth_context_restore,
    .interrupt = berth_context_interrupt,
    .save = berth_context_save,
    .restore_to = berth_context_restore_to,
    .checkpoint_close = berth_checkpoint_close,
    .give_descriptor = berth_context_give_descriptor,
    .take_descriptor = berth_context_take_descriptor,
};
