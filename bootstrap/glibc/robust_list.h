/* Releasing the robust mutexes of a thread that has left a context but lives on. Each thread has a
 * list of the robust mutexes that it holds, whose links lie in the mutexes themselves. */
#ifndef BERTH_GLIBC_ROBUST_LIST_H
#define BERTH_GLIBC_ROBUST_LIST_H

#include <stdbool.h>
#include <stdint.h>

/* The head of the calling thread's list. */
void *robust_list_of_thread(void);

/* Takes each mutex for which `matches` is true off the list. It marks the mutex and wakes a waiter,
 * as the kernel does when a mutex's owner dies. */
void robust_list_abandon(void *list, bool (*matches)(void *user, uintptr_t mutex), void *user);

#endif
