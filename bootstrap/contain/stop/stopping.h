/* Stopping a context: every thread that is in its code leaves that, by a jump to its frame. */
#ifndef BERTH_CONTAIN_STOP_STOPPING_H
#define BERTH_CONTAIN_STOP_STOPPING_H

#include "berth.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/resource.h"

#include <stdbool.h>
#include <stdint.h>

/* Ends the context's own threads, at an unload that does not wait for them. */
extern const struct resource thread_ending_resource;

/* Installs the handler of STOP_SIGNAL. It fails if this glibc is not as expected. */
berth_status stopping_prepare(void);
/* Marks the context as stopped, and signals the other threads that are in it. False if it had
 * stopped before. Async-signal-safe. */
bool context_begin_stop(struct context *context, enum stop why, int code);
/* Jumps to the frame of a context that has stopped, from a place that is known to be safe. */
_Noreturn void leave_stopped(struct frame *frame);
_Noreturn void leave_stopped_from_handler(struct frame *frame, const void *machine);
/* Whether a thread other than the context's own has a frame in the context. */
bool context_has_visits(const struct context *context);
/* Once no thread is left in a stopped context, it loses its record locks and timers, as a process
 * that has ended does. Async-signal-safe. */
void context_settle_stop(struct context *context);
/* Has the calling thread leave its innermost frame at the next safe point. */
void signal_own_thread(void);
/* Has STOP_SIGNAL sent to the calling thread, in place of any that was asked for before. */
void remind_after(uint64_t nanoseconds);
/* Deletes the calling thread's timer for that. It is for a thread that leaves its frame. */
void reminder_cancel(void);

#endif
