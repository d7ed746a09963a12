/* Cleanup that only one thread can do for a context, such as a thread_local's destructor. Until it
 * is done, that thread holds the context. */
#ifndef BERTH_CONTEXT_THREAD_TASKS_H
#define BERTH_CONTEXT_THREAD_TASKS_H

#include "context.h"
#include "image/module.h"

#include <stdbool.h>

/* `module` may be NULL; otherwise no dlclose closes it meanwhile. `what` describes the thread in a
 * list of holders. */
bool thread_task_add(struct context *context, const struct module *module, const char *what,
                     void (*function)(void *), void *argument);
/* Does the calling thread's tasks for a context, or for all if that is NULL. True if it had any. */
bool thread_tasks_run(struct context *context);
/* Does those with that function only. */
void thread_tasks_run_kind(struct context *context, void (*function)(void *));
/* Says that the tasks so far belong to a checkpoint, or that none do. */
void thread_tasks_keep(struct context *context, bool has_checkpoint);
/* Makes every thread forget its other tasks for the context. */
void thread_tasks_drop(struct context *context);

#endif
