/* Which threads are in which of the ordinary contexts' signal handlers, so that an unload can wait
 * for them. `handler` is a layer's index. Threads are recorded by id, since one that jumps out of a
 * handler never says so. All of this is async-signal-safe. */
#ifndef BERTH_SIGNALS_LAYER_VISITS_H
#define BERTH_SIGNALS_LAYER_VISITS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Records that the calling thread enters the handler. Gives what to pass to signal_visit_end, which
 * is NULL if the thread is recorded there already. */
_Atomic uint64_t *signal_visit_begin(unsigned handler);
void signal_visit_end(_Atomic uint64_t *visit, unsigned handler);
/* Whether the calling thread is in that handler, or has jumped out of it. */
bool signal_is_visiting(unsigned handler);
/* Forgets the calling thread's visits to that handler. */
void signal_visits_leave(unsigned handler);
/* A living thread that is in that handler, or 0. */
pid_t signal_visitor(unsigned handler);

#endif
