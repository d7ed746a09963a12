/* Finding threads that are inside a context without berth's knowledge. */
#ifndef BERTH_STACKS_H
#define BERTH_STACKS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct stack_search {
    /* Whether an address of code is one that is searched for. It must be async-signal-safe. */
    bool (*is_inside)(const void *subject, uintptr_t address);
    const void *subject;
    pid_t thread;      /* the result: the first such thread, or 0 */
    uintptr_t address; /* where it is; 0 if the thread could not be examined */
};

/* Whether the calling thread has such an address among its frames. It uses no signal. */
bool stacks_search_own(struct stack_search *search);
/* The same for all threads. True also when a thread, or the list of threads, cannot be examined. */
bool stacks_search_all(struct stack_search *search);
void stacks_reset_after_fork(void);

#endif
