/* A heap's lock. No fork comes while it is held. */
#ifndef BERTH_CONTAIN_HEAP_HEAP_LOCK_H
#define BERTH_CONTAIN_HEAP_HEAP_LOCK_H

#include "arena.h"

#include <stdbool.h>

/* Makes the arena if there is none. False if that fails, or if the heap is damaged. */
bool heap_lock(struct heap *heap);
void heap_unlock(struct heap *heap);
/* Marks the heap as damaged, and tells its owner. It releases the lock if the caller has that. */
void heap_report(struct heap *heap, const char *what, const void *address);

/* Whether the calling thread has any heap's lock. */
bool heap_lock_is_mine(void);
/* For a thread that has crashed, perhaps in the middle of a change to the records. */
void heap_lock_abandon(void);

#endif
