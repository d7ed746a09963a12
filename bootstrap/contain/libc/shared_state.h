/* Hooks for those functions of a copy of libc that would reach state which the whole process
 * shares: glibc's records of threads, and the dynamic linker's. */
#ifndef BERTH_CONTAIN_LIBC_SHARED_STATE_H
#define BERTH_CONTAIN_LIBC_SHARED_STATE_H

#include "image/hook.h"

#include <stdint.h>

hook_family shared_state_hooks;

/* Makes a wrapped call and holds a stop off until it returns. It is for a call that takes a lock of
 * the whole process, which a jump would leave locked. */
uintptr_t call_unstoppable(const struct wrapped_call *call);

#endif
