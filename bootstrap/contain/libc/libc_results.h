/* libc's functions that allocate something for their caller, which must come to lie in the
 * context's heap. One that keeps nothing for itself is lent that heap. Of the others, the result is
 * moved. Here too are those that take a lock of libc's own, which a crash must not leave locked. */
#ifndef BERTH_CONTAIN_LIBC_LIBC_RESULTS_H
#define BERTH_CONTAIN_LIBC_LIBC_RESULTS_H

#include "image/hook.h"

#include <stdint.h>

hook_family libc_result_hooks;

/* Calls the wrapped function with the caller's heap lent to libc. */
uintptr_t call_with_heap(const struct wrapped_call *call);

/* What a function does with its argument at a position, from 0. These add up to a `detail`. */
enum use {
    USE_READS = 1,
    USE_WRITES,
    USE_TEXT,
    USE_TEXT_OR_NULL,
    USE_BUFFER, /* the next argument is its size */
    USE_BITS = 3
};
#define READS(position) (USE_READS << USE_BITS * (position))
#define WRITES(position) (USE_WRITES << USE_BITS * (position))
#define TEXT(position) (USE_TEXT << USE_BITS * (position))
#define TEXT_OR_NULL(position) (USE_TEXT_OR_NULL << USE_BITS * (position))
#define BUFFER(position) (USE_BUFFER << USE_BITS * (position))

/* Most of libc's own locks record no owner, so none can be released after a crash. This has a bad
 * pointer among those in `detail` fault beforehand. */
void probe_arguments(const struct wrapped_call *call);
/* Calls the wrapped function by run_to_the_end. */
uintptr_t call_to_the_end(const struct wrapped_call *call);

#endif
