/* Running a contained context's signal handlers. */
#ifndef BERTH_SIGNALS_DELIVERY_H
#define BERTH_SIGNALS_DELIVERY_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct context;
struct member;

/* Between these calls the thread is in berth's own work, and the context's signals wait. The calls
 * do not nest. */
void signals_hold(void);
void signals_release(void);

/* Runs the handlers that are due, from the handler of STOP_SIGNAL. It does not return if it starts
 * one on the interrupted thread's own stack. `is_busy` says that none may run just now. False if a
 * signal has to wait, and the thread must be rung again later. */
bool signals_deliver(void *machine, bool is_busy);

/* Gives a fault to the context's handler. It returns only if there is none that can take it. */
void signal_deliver_fault(struct context *context, const siginfo_t *info, void *machine);

/* Runs the handlers that are due on a thread that has no frame in the context. */
void signals_deliver_outside(struct context *context, struct member *member, void *machine);

/* Sets the calling thread's mask in the context. */
void member_set_mask(struct context *context, struct member *member, uint64_t mask);

bool member_is_on_signal_stack(const struct member *member, uintptr_t stack);

#endif
