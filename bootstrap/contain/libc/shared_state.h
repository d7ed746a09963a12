/* The functions of a copy of libc that would reach state which the whole process shares: glibc's
 * records of threads, and the dynamic linker's. */
#ifndef BERTH_CONTAIN_LIBC_SHARED_STATE_H
#define BERTH_CONTAIN_LIBC_SHARED_STATE_H

#include "image/hook.h"

#include <stdint.h>

hook_family shared_state_hooks;

/* Makes a wrapped call that takes a lock of the process's, so no stop may come in the middle. */
uintptr_t call_unstoppable(const struct wrapped_call *call);

#endif
