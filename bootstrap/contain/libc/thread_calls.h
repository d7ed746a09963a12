/* Hooks for the functions that take a pthread_t in a contained context, such as pthread_join,
 * pthread_cancel and pthread_kill, and for pthread_exit. */
#ifndef BERTH_CONTAIN_LIBC_THREAD_CALLS_H
#define BERTH_CONTAIN_LIBC_THREAD_CALLS_H

#include "image/hook.h"

hook_family thread_call_hooks;

#endif
