/* Each ordinary context that sets a signal's action adds a **layer** over what was there. Layers
 * can be taken out in any order. The kernel, and whoever asks for the old action, get a **stub** of
 * berth's in place of the module's function. So berth knows when a handler is running, and one that
 * somebody has saved stays safe to call. All of this may run inside a handler: no malloc, and no
 * lock but signal_lock. */
#ifndef BERTH_SIGNALS_LAYERS_H
#define BERTH_SIGNALS_LAYERS_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

struct context;

enum layer_state {
    LAYER_FREE,
    LAYER_LIVE,
    LAYER_DRAINING /* taken out, but a thread may still be in its handler */
};

struct signal_layer {
    _Atomic(enum layer_state) state;
    int number;
    const struct context *context;
    struct signal_layer *next_in_context;
    struct signal_layer *below; /* the next live layer of this signal */
    struct sigaction asked;     /* by the context */
    /* What the stub calls. SIG_DFL and SIG_IGN are acted out, while other contexts need a stub. */
    _Atomic(sighandler_t) handler;
    sighandler_t installed;    /* what the kernel was given */
    struct sigaction beneath;  /* the action that it has replaced */
    atomic_bool interrupts;    /* siginterrupt has said so, which a later signal() must remember */
    atomic_bool may_come_late; /* a stopped timer's last signal must not meet the default action */
};

struct signal_layer *layer_at(size_t index);
struct signal_layer *layer_on_top(int number);
unsigned layer_count(int number);
unsigned layer_index(const struct signal_layer *layer);
sighandler_t layer_stub(const struct signal_layer *layer);
bool handler_is_function(sighandler_t handler);
bool handler_is_stub(sighandler_t handler);
/* Whether the context has asked for a function of its own, and not SIG_DFL, SIG_IGN or a stub. */
bool layer_handles(const struct signal_layer *layer);
/* Whether `current`, the handler that the kernel has now, is this layer's doing. */
bool layer_is_in_force(const struct signal_layer *layer, sighandler_t current);
void layer_splice_out(struct signal_layer *layer);
void layer_put_on_top(struct signal_layer *layer, const struct sigaction *current);

#endif
