/* Hooks for starting and ending threads, and for the destructors of thread-local objects. A thread
 * or a pending destructor holds its context. */
#ifndef BERTH_HOOKS_THREADS_H
#define BERTH_HOOKS_THREADS_H

#include "image/hook.h"

hook_family thread_hooks;
/* Those that only ordinary contexts get. */
hook_family ordinary_thread_hooks;

#endif
