/* What a guarded function pointer stands for, and the callbacks that guard a call through it.
 * functions.c gives the pointers out. */
#ifndef BERTH_RUNTIME_FUNCTION_CALL_H
#define BERTH_RUNTIME_FUNCTION_CALL_H

#include "arch/any_call.h"
#include "berth.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct function {
    struct any_callee callee;
    _Atomic berth_handle handle;
    _Atomic uint64_t timeout;       /* in nanoseconds; 0 for none */
    berth_function_options options; /* with only the flags that concern each call */
    bool returns_in_memory;
    bool takes_ffi_calls;
};

/* The first value of each function's `callee`. */
extern const struct any_callee guarded_callee;

/* Also chooses the callee's `begin`, so that a pointer without options takes the quicker path. */
void function_set_options(struct function *function, berth_function_options options);

#endif
