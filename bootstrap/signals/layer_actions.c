/* Turns an ordinary context's sigaction into a layer (layers.h), and takes the context's layers out
 * at an unload. A thread that is still in one of its handlers then holds the context. */
#include "layer_actions.h"

#include "arch/signal_stubs.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/process.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/holds.h"
#include "context/resource.h"
#include "layer_delivery.h"
#include "layer_visits.h"
#include "layers.h"
#include "lock.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct own_layers {
    _Atomic(struct signal_layer *) layers;
};

static struct own_layers *state_of(const struct context *context) {
    return resource_state(context, &signal_layer_resource);
}

static _Atomic(struct signal_layer *) *layers_of(const struct context *context) {
    return &state_of(context)->layers;
}

static struct signal_layer *layer_of(const struct context *context, int number) {
    struct signal_layer *layer = *layers_of(context);
    while (layer && layer->number != number)
        layer = layer->next_in_context;
    return layer;
}

bool signal_is_set_by(const struct context *context, int number) {
    return layer_of(context, number) != NULL;
}

bool signal_interrupts(const struct context *context, int number) {
    const struct signal_layer *layer = layer_of(context, number);
    return layer && layer->interrupts;
}

void signal_set_interrupts(const struct context *context, int number, bool interrupts) {
    struct signal_layer *layer = layer_of(context, number);
    if (layer)
        layer->interrupts = interrupts;
}

void signal_expect_late(const struct context *context, int number) {
    for (struct signal_layer *layer = *layers_of(context); layer; layer = layer->next_in_context)
        if (layer->number == number)
            layer->may_come_late = true;
}

/* Layers are handed out in turn, so that a stub that somebody has kept is not soon another
 * context's. */
static struct signal_layer *new_layer(struct context *context, int number) {
    static size_t next;
    for (size_t tried = 0; tried < SIGNAL_STUBS; tried++) {
        struct signal_layer *layer = layer_at(next++ % SIGNAL_STUBS);
        if (layer->state != LAYER_FREE)
            continue;
        resource_use(context, &signal_layer_resource);
        layer->number = number;
        layer->context = context;
        layer->handler = SIG_IGN;
        layer->may_come_late = layer->interrupts = false;
        layer->next_in_context = *layers_of(context);
        *layers_of(context) = layer;
        return layer;
    }
    return NULL;
}

/* The context's layer to change, or NULL if it needs a new one. A layer that is in force can always
 * be changed. Somebody may have saved the stub of one that is covered, to call it, so that one
 * serves again only for the same function. */
static struct signal_layer *layer_for(const struct context *context, int number,
                                      sighandler_t wanted, sighandler_t current) {
    struct signal_layer *found = NULL;
    for (struct signal_layer *layer = *layers_of(context); layer; layer = layer->next_in_context) {
        if (layer->number != number)
            continue;
        if (layer_is_in_force(layer, current))
            return layer;
        if (layer->handler == wanted || layer->asked.sa_handler == wanted)
            found = layer;
    }
    return found;
}

/* The flags that other contexts' handlers of this signal need from whichever stub is on top; 0 if
 * there are no such handlers. */
static int flags_for_others(const struct context *context, int number) {
    int flags = 0;
    for (const struct signal_layer *layer = layer_on_top(number); layer; layer = layer->below)
        if (layer->context != context && layer_handles(layer))
            flags |= SA_SIGINFO | (layer->asked.sa_flags & SA_ONSTACK);
    return flags;
}

static int set_action(struct context *context, int number, struct sigaction action,
                      const struct sigaction *current) {
    struct signal_layer *layer = layer_for(context, number, action.sa_handler, current->sa_handler);
    bool is_on_top = layer && layer_is_in_force(layer, current->sa_handler);
    if (!layer && !(layer = new_layer(context, number))) {
        errno = ENOMEM;
        return -1;
    }
    if (!is_on_top)
        layer_put_on_top(layer, current);
    int needed = flags_for_others(context, number);
    layer->asked = action;

    if (!handler_is_stub(action.sa_handler) && (handler_is_function(action.sa_handler) || needed)) {
        layer->handler = action.sa_handler;
        /* Some processors give a handler the interrupted registers only with SA_SIGINFO. */
        action.sa_flags |=
            SA_SIGINFO | needed | (handler_is_function(action.sa_handler) ? 0 : SA_RESTART);
        action.sa_handler = layer_stub(layer);
        sigdelset(&action.sa_mask, STOP_SIGNAL);
    }
    layer->state = LAYER_LIVE;
    layer->installed = action.sa_handler;
    return sigaction(number, &action, NULL);
}

/* The old action as sigaction reports it. A context is told its own action in place of a stub, even
 * if the stub is that of another context whose layer lies on top. */
static struct sigaction action_as_seen(const struct context *context, int number,
                                       struct sigaction current) {
    const struct signal_layer *own = NULL;
    if (!handler_is_stub(current.sa_handler))
        return current;
    for (const struct signal_layer *layer = layer_on_top(number); layer; layer = layer->below)
        if (layer->context == context && (!own || current.sa_handler == layer_stub(layer)))
            own = layer;
    if (!own || handler_is_stub(own->asked.sa_handler))
        return current;
    current.sa_mask = own->asked.sa_mask;
    const int shared = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    current.sa_handler =
        current.sa_handler == layer_stub(own) ? own->handler : own->asked.sa_handler;
    current.sa_flags = (current.sa_flags & ~shared) | (own->asked.sa_flags & shared);
    return current;
}

/* A vforked child has its own actions but its parent's memory, so it must record nothing. */
int signal_set_action(struct context *context, int number, const struct sigaction *action,
                      struct sigaction *old) {
    struct sigaction current;
    sigset_t mask;
    /* The action is copied first, so that a bad pointer faults before the lock is taken. */
    struct sigaction wanted = action ? *action : (struct sigaction){0};
    signal_lock(&mask);
    int result = sigaction(number, NULL, &current);
    struct sigaction seen =
        result == 0 ? action_as_seen(context, number, current) : (struct sigaction){0};
    if (result == 0 && action)
        result = getpid() != recorded_process() || number == SIGKILL || number == SIGSTOP
                     ? sigaction(number, action, NULL)
                     : set_action(context, number, wanted, &current);
    signal_unlock(&mask);
    if (result == 0 && old)
        *old = seen;
    return result;
}

/* After exit() has jumped out of the context's code, the calling thread is in none of its handlers,
 * although it has never returned from them. */
static void leave_handlers(struct context *context) {
    for (struct signal_layer *layer = *layers_of(context); layer; layer = layer->next_in_context)
        signal_visits_leave(layer_index(layer));
}

/* Frees a layer that has been taken out, and gives 0. If another thread is still in its handler, it
 * gives that thread instead. */
static pid_t drain(struct signal_layer *layer) {
    signal_visits_leave(layer_index(layer));
    pid_t thread = signal_visitor(layer_index(layer));
    if (!thread)
        layer->state = LAYER_FREE;
    return thread;
}

static bool has_drained(struct hold *hold) {
    return drain((struct signal_layer *)hold->key) == 0;
}

static void hold_until_drained(struct context *context, struct signal_layer *layer) {
    pid_t thread = drain(layer);
    if (!thread)
        return;
    struct hold *hold = malloc(sizeof *hold);
    if (!hold) {
        while (drain(layer))
            sched_yield();
        return;
    }
    *hold = (struct hold){.kind = HOLD_SIGNAL_HANDLER,
                          .what = "which is in a signal handler, or has jumped out of it,",
                          .code = as_address((any_function)layer->handler),
                          .key = layer,
                          .thread = thread,
                          .has_ended = has_drained};
    lock();
    hold_add_locked(context, hold);
    unlock();
}

/* Puts back the action that lay beneath the layer. A stopped timer's last signal may be pending,
 * and the default action would end the process. Ignoring the signal for a moment discards it. */
static void restore_beneath(const struct signal_layer *layer) {
    if (layer->may_come_late && layer->beneath.sa_handler == SIG_DFL)
        sigaction(layer->number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(layer->number, &layer->beneath, NULL);
}

static void take_out_layers(struct context *context) {
    while (*layers_of(context)) {
        struct sigaction current;
        sigset_t mask;
        signal_lock(&mask);
        struct signal_layer *layer = *layers_of(context);
        *layers_of(context) = layer->next_in_context;
        if (sigaction(layer->number, NULL, &current) == 0 &&
            layer_is_in_force(layer, current.sa_handler))
            restore_beneath(layer);
        layer_splice_out(layer);
        layer->state = LAYER_DRAINING;

        signal_unlock(&mask);
        hold_until_drained(context, layer);
    }
}

const struct resource signal_layer_resource = {
    RESOURCE_STATE(struct own_layers), .prepare = signal_delivery_prepare, .quiet = take_out_layers,

    .after_jump = leave_handlers};
