/* A fault or an abort in a contained context stops that context, and no more. */
#ifndef BERTH_CONTAIN_CRASHES_H
#define BERTH_CONTAIN_CRASHES_H

#include "base/text.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/resource.h"

#include <signal.h>

extern const struct resource crash_resource;

/* The frame that a crash of the calling thread goes back to, or NULL. */
struct frame *frame_to_leave(void);
_Noreturn void crash_by_signal(struct frame *frame, const siginfo_t *info, const void *machine);
/* Stops the context. It returns only if the calling thread is not in a frame of that context. */
void context_stop(struct context *context, enum stop why, int code);
/* Stops the context for damage that berth has noticed. It returns only if the calling thread is not
 * in a frame of that context. `what` is a constant. */
void context_crash(struct context *context, const char *what, const void *address);
void crash_describe(struct text *text, const struct context *context);

#endif
