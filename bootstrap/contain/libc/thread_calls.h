/* The functions that name one of a contained context's threads. */
#ifndef BERTH_CONTAIN_LIBC_THREAD_CALLS_H
#define BERTH_CONTAIN_LIBC_THREAD_CALLS_H

#include "image/hook.h"

hook_family thread_call_hooks;

#endif
