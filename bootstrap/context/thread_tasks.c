/* Each task is in two lists: its thread's, which only that thread changes, and its context's holds.
 * So another thread can drop a task only by removing the hold. A thread does its remaining tasks as
 * it ends. */
#include "thread_tasks.h"

#include "base/lock.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "context.h"
#include "frame.h"
#include "holds.h"
#include "image/module.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct thread_task {
    struct hold hold;
    struct thread_task *earlier;
    uint64_t serial;
    void (*function)(void *);
    void *argument;
};

static THREAD_LOCAL struct thread_task *latest_task;
static atomic_uint drops;
static uint64_t serials;

static void run_all(void) {
    thread_tasks_run(NULL);
}

/* Frees the calling thread's dropped tasks, which hold nothing any more. `drops` spares it the lock
 * if there are no new ones. */
static void free_dropped(void) {
    static THREAD_LOCAL unsigned seen;
    if (seen == drops)
        return;
    lock();
    seen = drops;
    for (struct thread_task **link = &latest_task, *task; (task = *link);) {
        if (task->hold.held) {
            link = &task->earlier;
        } else {
            *link = task->earlier;
            free(task);
        }
    }
    unlock();
}

void thread_tasks_drop(struct context *context, uint64_t mark) {
    lock();
    for (struct hold *hold = LIST_FIRST(&context->holds.list), *next; hold; hold = next) {
        next = LIST_NEXT(hold, link);
        if (hold->kind == HOLD_THREAD_TASK && ((struct thread_task *)hold)->serial > mark) {
            LIST_REMOVE(hold, link);
            hold->held = NULL;
            drops++;
        }
    }
    unlock();
}

uint64_t thread_tasks_mark(void) {
    lock();
    uint64_t mark = serials;
    unlock();
    return mark;
}

void thread_tasks_forget(const struct context *context) {
    lock();
    for (struct thread_task *task = latest_task; task; task = task->earlier)
        if (task->hold.held == context) {
            LIST_REMOVE(&task->hold, link);
            task->hold.held = NULL;
        }
    unlock();
}

bool thread_task_add(struct context *context, const struct module *module, const char *what,
                     void (*function)(void *), void *argument) {
    static const struct thread_end running = {THREAD_END_DESTRUCTORS, run_all};
    struct thread_task *task = malloc(sizeof *task);
    if (!task)
        return false;
    at_thread_end(&running);
    free_dropped();
    *task =
        (struct thread_task){.earlier = latest_task, .function = function, .argument = argument};
    task->hold = (struct hold){.kind = HOLD_THREAD_TASK,
                               .what = what,
                               .module = module,
                               .code = as_address((any_function)function),
                               .key = (void *)pthread_self(),
                               .thread = gettid(),
                               .is_on_own_thread = thread_home() == context->id};
    latest_task = task;
    lock();
    task->serial = ++serials;
    hold_add_locked(context, &task->hold);
    unlock();
    return true;
}

/* A task may add others, so the search starts over each time. */
static bool run_next(const struct context *context, void (*function)(void *)) {
    struct thread_task **link = &latest_task;
    if (!*link)
        return false;
    lock();
    while (*link && ((context && (*link)->hold.held != context) ||
                     (function && (*link)->function != function)))
        link = &(*link)->earlier;
    struct thread_task *task = *link;
    struct context *held = task ? task->hold.held : NULL;
    if (task)
        *link = task->earlier;
    /* From here on the task is running, and thread_tasks_drop must pass it over. */
    if (held)
        task->hold.kind = HOLD_RUNNING_TASK;
    bool is_due =
        held && (!held->containment || !held->life.sealed || context_has_insider_locked(held));
    unlock();
    if (is_due)
        guarded(held, task->function, task->argument);
    lock();
    if (held)
        LIST_REMOVE(&task->hold, link);
    unlock();
    free(task);
    return task != NULL;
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
