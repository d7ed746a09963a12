/* The function behind every stub. It chooses a layer, records the thread's visit, and calls the
 * module's handler. If the layer has been taken out, it acts as what lay beneath. */
#include "layer_delivery.h"

#include "arch/signal_stubs.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "layer_visits.h"
#include "layers.h"
#include "lock.h"
#include "registers.h"

#include <signal.h>
#include <ucontext.h>

typedef void (*handler_function)(int, siginfo_t *, void *);

/* A stub whose context has gone acts as what lay beneath it. */
static void pass_down(const struct signal_layer *layer, int number, siginfo_t *info,
                      void *machine) {
    struct sigaction now;
    if (layer->number != number)
        return;
    if (handler_is_function(layer->beneath.sa_handler)) {
        layer->beneath.sa_sigaction(number, info, machine);
    } else if (layer->beneath.sa_handler == SIG_DFL && sigaction(number, NULL, &now) == 0 &&
               (now.sa_handler == layer_stub(layer) ||
                (now.sa_handler == SIG_DFL && !layer->may_come_late))) {
        sigaction(number, &layer->beneath, NULL);
        raise(number);
    }
}

/* How strongly an interruption belongs to a context: 3 if it is in the context's code, 2 in a call
 * into the context, 1 on a thread that the context has started, and otherwise 0. */
static int claim_of(const struct context *context, uintptr_t code) {
    const struct frame *frame = innermost_frame();
    if (code && context_contains(context, code))
        return 3;
    return frame && frame->context == context ? 2 : thread_home() == context->id;
}

/* The layer of the context that the signal has interrupted, or else `top`. A handler that passes
 * the signal on to the one beneath it must reach that one, and not itself again. `machine` is NULL
 * unless the kernel has made the call. */
static struct signal_layer *route(struct signal_layer *top, const void *machine) {
    struct signal_layer *owner = top;
    int best = 0;
    sigset_t mask;
    signal_lock(&mask);
    for (struct signal_layer *layer = layer_on_top(top->number); layer; layer = layer->below) {
        if (!layer_handles(layer))
            continue;
        int claim = claim_of(layer->context, machine ? interrupted_code(machine) : 0);
        if (claim > best) {
            owner = layer;
            best = claim;
        }
    }
    if (owner->context == top->context || (!machine && signal_is_visiting(layer_index(owner))))
        owner = top;
    if (owner != top)
        sigorset(&mask, &mask, &owner->asked.sa_mask);
    signal_unlock(&mask);
    return owner;
}

static void act_by_default(int number) {
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) {
        raise(SIGSTOP);
    } else if (number != SIGCHLD && number != SIGURG && number != SIGWINCH && number != SIGCONT) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(number);
    }
}

static void dispatch(int number, siginfo_t *info, void *machine, unsigned index) {
    struct signal_layer *layer = layer_at(index);
    if (layer->number == number && layer_count(number) > 1)
        layer = route(layer, IS_CALLED_BY_KERNEL(machine) ? machine : NULL);
    /* The visit is recorded before the state is read, and an unload does the reverse. So either the
     * unload sees this thread, or this thread sees that the layer has gone. */
    _Atomic uint64_t *visit = signal_visit_begin(layer_index(layer));
    bool live = layer->state == LAYER_LIVE && layer->number == number;
    sighandler_t handler = layer->handler;
    if (IS_CALLED_BY_KERNEL(machine))
        frame_note_mask(&((ucontext_t *)machine)->uc_sigmask);
    if (live && handler_is_function(handler) && !layer->context->life.stop)
        ((handler_function)(any_function)handler)(number, info, machine);
    signal_visit_end(visit, layer_index(layer));
    if (!live)
        pass_down(layer, number, info, machine);
    else if (handler == SIG_DFL)
        act_by_default(number);
}

void signal_delivery_prepare(void) {
    signal_stub_target = dispatch;
}
