/* Real signals that may be meant for a contained context: those that its children send to their
 * parent, those of its descriptors and queues, and all for the program of `berth run`. */
#ifndef BERTH_SIGNALS_OUTSIDE_H
#define BERTH_SIGNALS_OUTSIDE_H

#include "context/resource.h"

#include <stdbool.h>
#include <stdint.h>

struct context;

/* Its step takes the context's catchers away. */
extern const struct resource outside_resource;

/* For a new context. */
void outside_begin(struct context *context);

/* The context has set an action or waits for those signals. */
void outside_note_interest(struct context *context, uint64_t signals);

/* From now on, another process or the kernel may send it signals. */
void outside_expect(struct context *context);

/* While this is set, every signal that it blocks or has an action for is its own. */
void outside_set_program(struct context *context, bool is_the_program);

/* The first context that has shown an interest and for which `matches` is true; or NULL. It stays
 * until outside_let_go. Async-signal-safe. */
struct context *outside_find(bool (*matches)(struct context *context, void *user), void *user);
void outside_let_go(struct context *context);

#endif
