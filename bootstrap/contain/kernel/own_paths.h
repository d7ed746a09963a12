/* The paths by which a process names what is its own, such as /proc/self/exe and /dev/stdout. */
#ifndef BERTH_CONTAIN_KERNEL_OWN_PATHS_H
#define BERTH_CONTAIN_KERNEL_OWN_PATHS_H

#include "call.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    OWN_PATH_SIZE = 320
};

/* Points the argument at `position` at the path that the kernel must be given, which it may write
 * to `room`. Gives AT_SITE if the call is to go on, and otherwise its result. */
long own_path_translate(struct call *call, size_t position, char room[OWN_PATH_SIZE],
                        bool is_child);

/* Whether it is a pidfd for this process, or its folder in /proc. */
bool descriptor_names_this_process(int real);

#endif
