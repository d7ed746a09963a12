/* The paths by which a process names what is its own, such as /proc/self/exe and /dev/stdout. */
#ifndef BERTH_CONTAIN_KERNEL_OWN_PATHS_H
#define BERTH_CONTAIN_KERNEL_OWN_PATHS_H

#include "call.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    OWN_PATH_SIZE = 320
};

/* If the argument at `position` is such a path, replaces it by the one that the kernel must be
 * given, which may be written to `room`. Gives AT_SITE if the call is to go on, and otherwise the
 * call's result. */
long own_path_translate(struct call *call, size_t position, char room[OWN_PATH_SIZE],
                        bool is_child);

/* A path that the context would open, as the host must name it. The caller frees it. NULL if memory
 * ran out. */
char *own_path_for_host(struct context *context, const char *path);

/* The id that the kernel shows for a pidfd; 0 for any other descriptor. */
long pidfd_process(long descriptor);
/* Whether the descriptor is a pidfd for this process, or this process's folder in /proc. */
bool descriptor_names_this_process(int real);

#endif
