/* Cleanup that only one thread can do for a context, such as a thread_local's destructor. Until it
 * is done, that thread holds the context. */
#ifndef BERTH_CONTEXT_THREAD_TASKS_H
#define BERTH_CONTEXT_THREAD_TASKS_H

#include "context.h"
#include "image/module.h"

#include <stdbool.h>
#include <stdint.h>

/* Adds a task for the calling thread. No dlclose closes `module`, which may be NULL, until the task
 * is done. `what` describes the thread in a list of holders. */
bool thread_task_add(struct context *context, const struct module *module, const char *what,
                     void (*function)(void *), void *argument);
/* Does the calling thread's tasks for a context, or for all if that is NULL. True if it had any. */
bool thread_tasks_run(struct context *context);
/* Does only the tasks that have that function. */
void thread_tasks_run_kind(struct context *context, void (*function)(void *));
/* A point in the order in which tasks are added. */
uint64_t thread_tasks_mark(void);
/* Makes every thread forget the tasks for the context that have come since the mark. */
void thread_tasks_drop(struct context *context, uint64_t mark);
/* Makes the calling thread forget all its tasks for the context. */
void thread_tasks_forget(const struct context *context);

#endif
