/* One exit handler of berth's runs each context's exit handlers and destructors, the latest context
 * first. The contexts stay mapped, since other threads may be inside. */
#include "process_exit.h"

#include "base/lock.h"
#include "construction.h"
#include "context.h"
#include "exit_handlers.h"
#include "frame.h"
#include "holds.h"
#include "thread_tasks.h"

#include <stdlib.h>

static struct context *dependent_to_finalize_locked(const struct context *context) {
    const struct hold *hold = NULL;
    LIST_FOREACH (hold, &context->holds.list, link)
        if (hold->holder && !hold->holder->life.finalized && !hold->holder->life.busy)
            return hold->holder;
    return NULL;
}

/* Finalizes the contexts that hold this one, and then this one. The lock is held on entry and on
 * return, but not in between. */
static void finalize_locked(struct context *context, int status) {
    context->life.finalized = true;
    for (struct context *dependent; (dependent = dependent_to_finalize_locked(context));)
        finalize_locked(dependent, status);
    if (context_has_lost_a_thread(context))
        return;
    unlock();
    thread_tasks_run(context);
    struct ending ending = exit_handlers_run_ahead(context, status);
    if (ending.abrupt && !context->containment)
        _exit(ending.code); /* as under dlopen */
    context_run_destructors(context);
    exit_handlers_run_all(context, status);
    if (context->containment)
        context->containment->flush(context);
    lock();
}

static void finalize_all(int status, void *unused) {
    (void)unused;
    lock();
    for (struct context *context = TAILQ_LAST(all_contexts(), context_queue); context;
         context = TAILQ_PREV(context, context_queue, in_process))
        if (!context->life.finalized && !context->life.busy)
            finalize_locked(context, status);
    unlock();
}

void watch_for_process_exit(void) {
    on_exit(finalize_all, NULL);
}
