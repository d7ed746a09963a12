/* Hooks for the calls that take record locks, and for those that would drop somebody else's locks
 * by closing a file. */
#ifndef BERTH_HOOKS_FILE_LOCKS_H
#define BERTH_HOOKS_FILE_LOCKS_H

#include "image/hook.h"

hook_family file_lock_hooks;

#endif
