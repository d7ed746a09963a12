/* libc's functions that allocate something for their caller, which must come to lie in the
 * context's heap. One that keeps nothing for itself is lent that heap. Of the others, the result is
 * moved. */
#ifndef BERTH_CONTAIN_LIBC_RESULTS_H
#define BERTH_CONTAIN_LIBC_RESULTS_H

#include "image/hook.h"

#include <stdint.h>

extern const struct hook libc_result_hooks[];

/* Calls the wrapped function with the caller's heap lent to libc. */
uintptr_t call_with_heap(const struct wrapped_call *call);

#endif
