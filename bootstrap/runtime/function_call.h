/* A call through a guarded function pointer. */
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
    _Atomic uint64_t timeout;
    berth_function_options options; /* with only the flags that concern each call */
    bool returns_in_memory;
    bool takes_ffi_calls;
};

extern const struct any_callee guarded_callee;

void function_set_options(struct function *function, berth_function_options options);

#endif
