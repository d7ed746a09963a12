/* Runs of units, from which large blocks and the slabs of small ones are made. The heap's lock is
 * held for all of this. */
#ifndef BERTH_CONTAIN_HEAP_RUNS_H
#define BERTH_CONTAIN_HEAP_RUNS_H

#include "arena.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    LONGEST_RUN = (32 << 20) / UNIT
};

/* Makes the heap's first region, which has its arena. */
bool runs_begin(struct heap *heap);
/* The first unit of a new run of kind UNIT_LARGE, or NULL. *is_zero says whether its memory is. */
struct unit *run_take(struct heap *heap, size_t count, bool *is_zero);
void run_give(struct heap *heap, struct unit *run);
/* Makes a run longer or shorter where it lies, if it can. */
bool run_resize(struct heap *heap, struct unit *run, size_t count);

#endif
