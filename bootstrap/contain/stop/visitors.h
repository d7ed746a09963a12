/* A **visitor** is the record of a thread that has been in any contained context. A stop finds the
 * threads to signal by these. A record is never freed, but passes to a later thread, so a signal
 * handler can walk them all. */
#ifndef BERTH_CONTAIN_STOP_VISITORS_H
#define BERTH_CONTAIN_STOP_VISITORS_H

#include "context/context.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct visitor {
    struct visitor *next;

    _Atomic pid_t thread;                     /* 0 while the record is free */
    _Atomic(struct context *) context;        /* of its innermost contained frame, or NULL */
    _Atomic(struct context *) unfenced_visit; /* see visit.c; or NULL */
    atomic_uint signallers;                   /* threads that are about to send it STOP_SIGNAL */
    bool is_ready;                            /* see visitor_ready */
    atomic_bool heeds_interrupts;             /* some of its calls are interruptible */
    char *signal_stack;                       /* berth's own, or NULL */
};

/* The calling thread's record; NULL if memory ran out. */
struct visitor *visitor_self(void);
/* The same, but it first gives the thread a signal stack, and unblocks the signals of a crash and a
 * stop. */
struct visitor *visitor_ready(void);
/* A fence on every visitor's behalf: afterwards an unfenced visit either shows in its record, or
 * will see what the caller has stored. It is async-signal-safe. */
void visitors_settle(void);
bool visitors_have_unfenced_visit(const struct context *context);
/* Sends STOP_SIGNAL to the other threads that are in the context. It is async-signal-safe. */
void visitors_signal(const struct context *context);
/* Sends STOP_SIGNAL to each thread that is in any context and heeds interrupts, the caller
 * included. */
void visitors_signal_heeding(void);
void visitors_reset_after_fork(void);

#endif
