/* Hooks for err() and error(), which print and then exit inside libc, past the hook on exit. */
#ifndef BERTH_HOOKS_MESSAGES_H
#define BERTH_HOOKS_MESSAGES_H

#include "image/hook.h"

hook_family message_hooks;

#endif
