/* Starting and ending threads, and the destructors of thread-local objects. */
#ifndef BERTH_HOOKS_THREADS_H
#define BERTH_HOOKS_THREADS_H

#include "image/hook.h"

extern const struct hook thread_hooks[];

#endif
