/* Threads' own data in a context: its thread-local variables and the values of its keys.
 *
 * No thread can reach another's. But a thread's data changes only while that thread is in the
 * context, so each saves its own when it first comes after a checkpoint, and puts it back when it
 * first comes after a restore. */
#ifndef BERTH_CONTAIN_CHECKPOINT_SAVED_THREADS_H
#define BERTH_CONTAIN_CHECKPOINT_SAVED_THREADS_H

#include "base/list.h"
#include "context/context.h"

#include <stdbool.h>

/* `threads` has the context's records. False if memory ran out. */
bool thread_catch_up(struct context *context, struct list *threads);
void threads_note_checkpoint(const struct list *threads);
void threads_note_restore(const struct list *threads);
void threads_forget(struct list *threads);

#endif
