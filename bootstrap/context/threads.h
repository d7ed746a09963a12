/* The threads that belong to a context. Each holds it until it has really ended. */
#ifndef BERTH_CONTEXT_THREADS_H
#define BERTH_CONTEXT_THREADS_H

#include "base/macros.h"
#include "context.h"
#include "holds.h"
#include "image/module.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct thread_start {
    void *(*function)(void *);
    void *argument;
    any_function shown; /* what a list of holders names */
};

/* pthread_create, for the code of `caller`. */
int thread_start(const struct module *caller, pthread_t *thread, const pthread_attr_t *attributes,
                 struct thread_start start);
/* The hold of a thread that is started elsewhere, such as by libc. Make it, add it with
 * hold_add_locked, and then call thread_hold_begin on that thread. */
struct hold *thread_hold_new(enum hold_kind kind, const void *code);
void thread_hold_begin(struct hold *hold, uint64_t context_id);
/* Removes and frees a hold whose thread has not started after all. */
void thread_hold_drop(struct hold *hold);

/* Whether the context has own threads that are not idle; see `is_idle` in struct hold. */
bool context_has_threads(struct context *context);
/* The same, but idle threads count too. */
bool context_has_real_threads(struct context *context);
/* Calls the function in a frame that spans one of the context's own threads, so that a stop can
 * bring the thread back. */
void thread_run(struct context *context, void (*function)(void *), void *argument);
/* Counts the own threads that are not idle. If `visit` is given, it gets each under the lock. */
unsigned context_count_threads(struct context *context, void (*visit)(pid_t thread));

#endif
