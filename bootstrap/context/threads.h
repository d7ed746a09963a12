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
/* For a thread that libc has started: it makes the hold, adds it, and then begins it. */
struct hold *thread_hold_new(enum hold_kind kind, const void *code);
void thread_hold_begin(struct hold *hold, uint64_t context_id);
/* For one whose thread has not started after all. */
void thread_hold_drop(struct hold *hold);

bool context_has_threads(struct context *context);
/* This also counts those that are idle. */
bool context_has_real_threads(struct context *context);
/* Runs one of its own threads, from which a stop can bring it back. */
void thread_run(struct context *context, void (*function)(void *), void *argument);
/* How many are alive; if `visit` is given, it gets each under the lock. */
unsigned context_count_threads(struct context *context, void (*visit)(pid_t thread));

#endif
