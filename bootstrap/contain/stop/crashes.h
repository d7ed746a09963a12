/* Recording and describing crashes. A fault or an abort in a contained context stops that context,
 * and no more. */
#ifndef BERTH_CONTAIN_STOP_CRASHES_H
#define BERTH_CONTAIN_STOP_CRASHES_H

#include "base/text.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/resource.h"

#include <signal.h>
#include <stdbool.h>

extern const struct resource crash_resource;

/* The frame that a crash of the calling thread goes back to, or NULL. */
struct frame *contained_frame(void);
/* The same, unless the thread is in the middle of work of berth's own. */
struct frame *frame_to_leave(void);
/* For a signal handler: records the crash and stops the frame's context. After a fault or an abort
 * it jumps to the frame, or gives false if that came amid berth's own work. Any other signal may
 * have found the thread anywhere in libc, so it gives true, and the thread leaves at its next safe
 * point. */
bool crash_by_signal(struct frame *frame, const siginfo_t *info, void *machine);
/* Stops the context. It returns only if the calling thread is not in a frame of that context. */
void context_stop(struct context *context, enum stop why, int code);
/* Stops the context for damage that berth has noticed. It returns only if the calling thread is not
 * in a frame of that context. `what` is a constant. */
void context_crash(struct context *context, const char *what, const void *address);
/* Stops the context as a signal without a handler would end a process: `kill` of struct
 * containment. */
void context_kill(struct context *context, int signal);
void crash_describe(struct text *text, const struct context *context);

#endif
