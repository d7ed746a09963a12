/* Starting and ending threads, and the destructors of thread-local objects. */
#ifndef BERTH_HOOKS_THREADS_H
#define BERTH_HOOKS_THREADS_H

#include "image/hook.h"

hook_family thread_hooks;
hook_family ordinary_thread_hooks;

#endif
