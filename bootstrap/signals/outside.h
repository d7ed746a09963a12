/* Real signals that may be meant for a contained context: those that its children send to their
 * parent, those of its descriptors and queues, and all for the program of `berth run`. */
#ifndef BERTH_SIGNALS_OUTSIDE_H
#define BERTH_SIGNALS_OUTSIDE_H

#include "context/resource.h"

#include <stdbool.h>
#include <stdint.h>

struct context;

/* Its `undo` releases the context's catchers. */
extern const struct resource outside_resource;

/* Catches the signals of a failed write, for a context that is new or has been reset. */
void outside_begin(struct context *context);

/* Notes that the context has set an action for those signals, or waits for them. From now on
 * outside_find sees it. */
void outside_note_interest(struct context *context, uint64_t signals);

/* Notes that from now on another process or the kernel may send the context signals, and catches
 * those. */
void outside_expect(struct context *context);

/* While the context is the program, every real signal that it blocks or has an action for is its
 * own. */
void outside_set_program(struct context *context, bool is_the_program);

/* The first context that has shown an interest and for which `matches` is true; or NULL. The
 * context cannot go until outside_let_go. `matches` runs under signal_lock. Async-signal-safe. */
struct context *outside_find(bool (*matches)(struct context *context, void *user), void *user);
void outside_let_go(struct context *context);

#endif
