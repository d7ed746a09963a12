/* The calls of libc's that open and close descriptors. */
#ifndef BERTH_CONTAIN_KERNEL_DESCRIPTOR_CALLS_H
#define BERTH_CONTAIN_KERNEL_DESCRIPTOR_CALLS_H

#include "image/hook.h"

#include <stdint.h>

hook_family contained_descriptor_hooks;

/* Calls the wrapped function, which may block. A thread that is stopped there leaves nothing. */
uintptr_t call_waiting(const struct wrapped_call *call);

#endif
