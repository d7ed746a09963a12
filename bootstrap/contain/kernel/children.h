/* The calls that would start a child with the host's environment, or search the host's PATH. */
#ifndef BERTH_CONTAIN_KERNEL_CHILDREN_H
#define BERTH_CONTAIN_KERNEL_CHILDREN_H

#include "image/hook.h"

#include <sys/types.h>

hook_family child_hooks;

/* Waits for a child, and gives its status as waitpid does; or -1. */
int child_await(pid_t child);

#endif
