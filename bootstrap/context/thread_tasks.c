/* Work that only one thread can do for a context, such as a thread_local's destructor. */
#include "context.h"
#include "thread.h"

#include <stdlib.h>
#include <unistd.h>

struct duty {
    struct hold hold;
    struct duty *earlier;
    void (*function)(void *);
    void *argument;
};

bool duty_add(struct context *context, const char *what, void (*function)(void *), void *argument) {
    struct duty *duty = malloc(sizeof *duty);
    if (!duty)
        return false;
    struct thread *thread = thread_self();
    *duty = (struct duty){.earlier = thread->duties, .function = function, .argument = argument};
    duty->hold = (struct hold){.kind = BERTH_HOLDER_THREAD,
                               .what = what,
                               .code = as_address((any_function)function),
                               .key = thread,
                               .thread = gettid(),
                               .is_duty = true};
    thread->duties = duty;
    lock();
    hold_add_locked(context, &duty->hold);
    unlock();
    return true;
}

/* A duty may add others, so the search starts over each time. */
static bool run_next(const struct context *context, void (*function)(void *)) {
    struct duty **link = &this_thread.duties;
    while (*link && ((context && (*link)->hold.held != context) ||
                     (function && (*link)->function != function)))
        link = &(*link)->earlier;
    struct duty *duty = *link;
    if (!duty)
        return false;
    *link = duty->earlier;
    guarded(duty->hold.held, duty->function, duty->argument);
    lock();
    LIST_REMOVE(&duty->hold, link);
    unlock();
    free(duty);
    return true;
}

bool duties_run(struct context *context) {
    bool ran = false;
    while (run_next(context, NULL))
        ran = true;
    return ran;
}

void duties_run_kind(struct context *context, void (*function)(void *)) {
    while (run_next(context, function)) {
    }
}
