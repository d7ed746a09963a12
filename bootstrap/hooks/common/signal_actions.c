/* Signal handlers.
 *
 * Each context that sets a signal's action adds a layer over what was there. Layers can be taken
 * out in any order. The kernel, and whoever asks for the old action, get a stub of berth's in place
 * of the module's function, so a handler that is running is known, and one that somebody has saved
 * stays safe to call. All of this may run inside a handler: no malloc, and no lock but its own. */
#include "signal_actions.h"

#include "arch/signal_stubs.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/process.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/resource.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef void (*handler_function)(int, siginfo_t *, void *);

enum layer_state {
    LAYER_FREE,
    LAYER_LIVE,
    LAYER_DRAINING
};
enum {
    THREAD_SLOTS = 6
};

struct signal_layer {
    _Atomic(enum layer_state) state;
    int number;
    struct signal_layer *next_in_context;
    struct signal_layer *below; /* the next live layer of this signal */
    _Atomic(sighandler_t) handler;
    sighandler_t installed; /* what the kernel was given */
    struct sigaction beneath;
    /* Threads in the handler, by id, since one that jumps out never says so. */
    _Atomic pid_t inside[THREAD_SLOTS];
    atomic_uint more_inside;
    bool resets;               /* SA_RESETHAND */
    atomic_bool interrupts;    /* siginterrupt has said so, which a later signal() must remember */
    atomic_bool may_come_late; /* a stopped timer's last signal must not meet the default action */
};

static struct signal_layer layers[SIGNAL_STUBS];
static struct signal_layer *top_layers[NSIG];
static atomic_flag busy = ATOMIC_FLAG_INIT;

static void begin_change(sigset_t *mask) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, mask);
    while (atomic_flag_test_and_set(&busy))
        sched_yield();
}

static void end_change(const sigset_t *mask) {
    atomic_flag_clear(&busy);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

void signals_reset_after_fork(void) {
    atomic_flag_clear(&busy);
}

static sighandler_t stub_of(const struct signal_layer *layer) {
    return (sighandler_t)((uintptr_t)signal_stubs + (size_t)(layer - layers) * SIGNAL_STUB_SIZE);
}

static bool is_function(sighandler_t handler) {
    return handler != SIG_DFL && handler != SIG_IGN;
}

static bool is_stub(sighandler_t handler) {
    return (uintptr_t)handler - (uintptr_t)signal_stubs < (size_t)SIGNAL_STUBS * SIGNAL_STUB_SIZE;
}

/* A stub whose context has gone acts as what lay beneath it. */
static void pass_down(const struct signal_layer *layer, int number, siginfo_t *info,
                      void *machine) {
    struct sigaction now;
    if (layer->number != number)
        return;
    if (is_function(layer->beneath.sa_handler)) {
        layer->beneath.sa_sigaction(number, info, machine);
    } else if (layer->beneath.sa_handler == SIG_DFL && sigaction(number, NULL, &now) == 0 &&
               (now.sa_handler == stub_of(layer) ||
                (now.sa_handler == SIG_DFL && !layer->may_come_late))) {
        sigaction(number, &layer->beneath, NULL);
        raise(number);
    }
}

/* The slot that this call must clear; NULL if the thread has one already. */
static _Atomic pid_t *note_inside(struct signal_layer *layer, bool *overflowed) {
    pid_t self = gettid();
    for (size_t i = 0; i < THREAD_SLOTS; i++)
        if (layer->inside[i] == self)
            return NULL;
    for (size_t i = 0; i < THREAD_SLOTS; i++)
        if (atomic_compare_exchange_strong(&layer->inside[i], &(pid_t){0}, self))
            return &layer->inside[i];
    layer->more_inside++;
    *overflowed = true;
    return NULL;
}

static void dispatch(int number, siginfo_t *info, void *machine, unsigned index) {
    struct signal_layer *layer = &layers[index];
    bool overflowed = false;
    _Atomic pid_t *slot = note_inside(layer, &overflowed);
    bool live = layer->state == LAYER_LIVE && layer->number == number;
    sighandler_t handler = layer->handler;
    if (live && handler)
        ((handler_function)(any_function)handler)(number, info, machine);
    if (slot)
        *slot = 0;
    layer->more_inside -= overflowed;
    if (!live)
        pass_down(layer, number, info, machine);
}

static bool is_in_force(const struct signal_layer *layer, sighandler_t current) {
    return current == stub_of(layer) ||
           (top_layers[layer->number] == layer &&
            (current == layer->installed || (layer->resets && current == SIG_DFL)));
}

/* Whoever lay on this layer now lies on what was beneath it. */
static void splice_out(struct signal_layer *layer) {
    for (struct signal_layer **link = &top_layers[layer->number]; *link;) {
        struct signal_layer *other = *link;
        if (other == layer) {
            *link = layer->below;
            continue;
        }
        if (other->beneath.sa_handler == stub_of(layer) ||
            (other->below == layer && other->beneath.sa_handler == layer->installed))
            other->beneath = layer->beneath;
        link = &other->below;
    }
}

static _Atomic(struct signal_layer *) *layers_of(const struct context *context) {
    return resource_state(context, &signal_resource);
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
    struct signal_layer *layer = layer_of(context, number);
    if (layer)
        layer->may_come_late = true;
}

/* In turn, so that a stub that somebody has kept is not soon another context's. */
static struct signal_layer *new_layer(struct context *context, int number) {
    static size_t next;
    for (size_t tried = 0; tried < SIGNAL_STUBS; tried++) {
        struct signal_layer *layer = &layers[next++ % SIGNAL_STUBS];
        if (layer->state != LAYER_FREE)
            continue;
        resource_use(context, &signal_resource);
        layer->number = number;
        layer->handler = NULL;
        layer->may_come_late = layer->interrupts = false;
        layer->next_in_context = *layers_of(context);
        *layers_of(context) = layer;
        return layer;
    }
    return NULL;
}

static int set_action(struct context *context, int number, struct sigaction action,
                      const struct sigaction *current) {
    struct signal_layer *layer = layer_of(context, number);
    bool fresh = !layer;
    if (fresh && !(layer = new_layer(context, number))) {
        errno = ENOMEM;
        return -1;
    }
    if (fresh || !is_in_force(layer, current->sa_handler)) {
        if (!fresh)
            splice_out(layer);
        layer->beneath = *current;
        layer->below = top_layers[number];
        top_layers[number] = layer;
    }
    if (is_function(action.sa_handler) && !is_stub(action.sa_handler)) {
        layer->handler = action.sa_handler;
        action.sa_handler = stub_of(layer);
    }
    layer->state = LAYER_LIVE;
    layer->installed = action.sa_handler;
    layer->resets = (unsigned)action.sa_flags & SA_RESETHAND;
    return sigaction(number, &action, NULL);
}

/* A vforked child has its own actions but its parent's memory, so it must record nothing. */
int signal_set_action(struct context *context, int number, const struct sigaction *action,
                      struct sigaction *old) {
    struct sigaction current;
    sigset_t mask;
    begin_change(&mask);
    int result = sigaction(number, NULL, &current);
    const struct signal_layer *own = result == 0 ? layer_of(context, number) : NULL;
    sighandler_t own_handler = own ? own->handler : NULL;
    if (result == 0 && action)
        result = getpid() != recorded_process() || number == SIGKILL || number == SIGSTOP
                     ? sigaction(number, action, NULL)
                     : set_action(context, number, *action, &current);
    end_change(&mask);
    if (result == 0 && old) {
        *old = current;
        if (own && current.sa_handler == stub_of(own))
            old->sa_handler = own_handler;
    }
    return result;
}

static void leave_layer(struct signal_layer *layer) {
    for (size_t i = 0; i < THREAD_SLOTS; i++)
        if (layer->inside[i])
            atomic_compare_exchange_strong(&layer->inside[i], &(pid_t){gettid()}, 0);
}

/* The calling thread is in none of the context's handlers, even if it has jumped out of one. */
static void leave_handlers(struct context *context) {
    for (struct signal_layer *layer = *layers_of(context); layer; layer = layer->next_in_context)
        leave_layer(layer);
}

/* A thread that is still in the handler; -1 if there are some unknown by id; 0 once it is free. */
static pid_t drain(struct signal_layer *layer) {
    leave_layer(layer);
    for (size_t i = 0; i < THREAD_SLOTS; i++) {
        pid_t thread = layer->inside[i];
        if (thread && tgkill(getpid(), thread, 0) == 0)
            return thread;
        atomic_compare_exchange_strong(&layer->inside[i], &thread, 0);
    }
    if (layer->more_inside)
        return -1;
    layer->state = LAYER_FREE;
    return 0;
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

/* Ignoring a signal for a moment discards it if it is pending. */
static void restore_beneath(const struct signal_layer *layer) {
    if (layer->may_come_late && layer->beneath.sa_handler == SIG_DFL)
        sigaction(layer->number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(layer->number, &layer->beneath, NULL);
}

static void take_out_layers(struct context *context) {
    while (*layers_of(context)) {
        struct sigaction current;
        sigset_t mask;
        begin_change(&mask);
        struct signal_layer *layer = *layers_of(context);
        *layers_of(context) = layer->next_in_context;
        if (sigaction(layer->number, NULL, &current) == 0 && is_in_force(layer, current.sa_handler))
            restore_beneath(layer);
        splice_out(layer);
        layer->state = LAYER_DRAINING;
        end_change(&mask);
        hold_until_drained(context, layer);
    }
}

static void prepare_stubs(void) {
    signal_stub_target = dispatch;
}

const struct resource signal_resource = {RESOURCE_STATE(struct signal_layer *),
                                         .prepare = prepare_stubs, .quiet = take_out_layers,
                                         .after_jump = leave_handlers};
