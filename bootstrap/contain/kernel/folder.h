/* A context's current folder and umask. The folder is a descriptor, which takes the place of
 * AT_FDCWD in its calls. Contexts that are in the same folder share one. */
#ifndef BERTH_CONTAIN_KERNEL_FOLDER_H
#define BERTH_CONTAIN_KERNEL_FOLDER_H

#include "berth.h"
#include "call.h"
#include "context/resource.h"

#include <stdbool.h>

struct context;

extern const struct resource current_folder_resource;

/* For a new context; `path` is NULL for the host's folder. A reset goes back there. */
berth_status folder_begin(struct context *context, const char *path);

/* AT_FDCWD if the folder could not be opened. */
int folder_number(const struct context *context);
bool folder_is_hosts(const struct context *context);

/* Makes a call whose path is relative and has no folder beside it, or to which the umask applies.
 */
long folder_make_call(const struct call *call, bool needs_folder, bool needs_umask);

long folder_call(struct call *call);

/* See struct containment. */
char *folder_absolute_path(struct context *context, const char *path);

/* In a child of the context. It writes no memory. */
void folder_apply(const struct context *context);

#endif
