/* A thread's list of the robust mutexes that it holds. The links lie in the mutexes themselves. */
#ifndef BERTH_GLIBC_ROBUST_LIST_H
#define BERTH_GLIBC_ROBUST_LIST_H

#include <stdbool.h>
#include <stdint.h>

/* The calling thread's. */
void *robust_list_of_thread(void);

/* Does for the mutexes for which `matches` is true what the kernel does when their owner dies, and
 * takes them off the list. */
void robust_list_abandon(void *list, bool (*matches)(void *user, uintptr_t mutex), void *user);

#endif
