/* Cleanup that only one thread can do for a context, such as a thread_local's destructor. Until it
 * is done, that thread holds the context. */
#ifndef BERTH_CONTEXT_THREAD_TASKS_H
#define BERTH_CONTEXT_THREAD_TASKS_H

#include "context.h"
#include "image/module.h"

#include <stdbool.h>
#include <stdint.h>

/* `module` may be NULL; otherwise no dlclose closes it meanwhile. `what` describes the thread in a
 * list of holders. */
bool thread_task_add(struct context *context, const struct module *module, const char *what,
                     void (*function)(void *), void *argument);
/* Does the calling thread's tasks for a context, or for all if that is NULL. True if it had any. */
bool thread_tasks_run(struct context *context);
/* Does those with that function only. */
void thread_tasks_run_kind(struct context *context, void (*function)(void *));
/* Makes every thread forget the tasks for the context that have come since the mark. */
uint64_t thread_tasks_mark(void);
void thread_tasks_drop(struct context *context, uint64_t mark);
/* Makes the calling thread forget all its own. */
void thread_tasks_forget(const struct context *context);

#endif
