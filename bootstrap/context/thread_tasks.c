#include "thread_tasks.h"

#include "base/lock.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "context.h"
#include "frame.h"
#include "holds.h"
#include "image/module.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct thread_task {
    struct hold hold;
    struct thread_task *earlier;
    void (*function)(void *);
    void *argument;
};

static THREAD_LOCAL struct thread_task *latest_task;

static void run_all(void) {
    thread_tasks_run(NULL);
}

bool thread_task_add(struct context *context, const struct module *module, const char *what,
                     void (*function)(void *), void *argument) {
    static const struct thread_end running = {THREAD_END_DESTRUCTORS, run_all};
    struct thread_task *task = malloc(sizeof *task);
    if (!task)
        return false;
    at_thread_end(&running);
    *task =
        (struct thread_task){.earlier = latest_task, .function = function, .argument = argument};
    task->hold = (struct hold){.kind = HOLD_THREAD_TASK,
                               .what = what,
                               .module = module,
                               .code = as_address((any_function)function),
                               .key = (void *)pthread_self(),
                               .thread = gettid()};
    latest_task = task;
    lock();
    hold_add_locked(context, &task->hold);
    unlock();
    return true;
}

/* A task may add others, so the search starts over each time. */
static bool run_next(const struct context *context, void (*function)(void *)) {
    struct thread_task **link = &latest_task;
    while (*link && ((context && (*link)->hold.held != context) ||
                     (function && (*link)->function != function)))
        link = &(*link)->earlier;
    struct thread_task *task = *link;
    if (!task)
        return false;
    *link = task->earlier;
    guarded(task->hold.held, task->function, task->argument);
    lock();
    LIST_REMOVE(&task->hold, link);
    unlock();
    free(task);
    return true;
}

bool thread_tasks_run(struct context *context) {
    bool ran = false;
    while (run_next(context, NULL))
        ran = true;
    return ran;
}

void thread_tasks_run_kind(struct context *context, void (*function)(void *)) {
    while (run_next(context, function)) {
    }
}
