/* Which threads are in which signal handlers. They are known by id, since one that jumps out of a
 * handler never says so. All of this is async-signal-safe. */
#ifndef BERTH_SIGNALS_LAYER_VISITS_H
#define BERTH_SIGNALS_LAYER_VISITS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Gives what to pass to signal_visit_end. */
_Atomic uint64_t *signal_visit_begin(unsigned handler);
void signal_visit_end(_Atomic uint64_t *visit, unsigned handler);
/* Whether the calling thread is in that handler, or has jumped out of it. */
bool signal_is_visiting(unsigned handler);
/* The calling thread is in it no longer. */
void signal_visits_leave(unsigned handler);
/* A living thread that is in it, or 0. */
pid_t signal_visitor(unsigned handler);

#endif
