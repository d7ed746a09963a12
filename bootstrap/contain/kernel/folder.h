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

/* The real descriptor of the context's folder; AT_FDCWD if the folder could not be opened. */
int folder_number(const struct context *context);
bool folder_is_hosts(const struct context *context);

/* Makes a call in the context's folder and with its umask, where those differ from the host's.
 * `needs_folder` says that it has a relative path and no argument for a folder, and `needs_umask`
 * that it may create a file. */
long folder_make_call(const struct call *call, bool needs_folder, bool needs_umask);

long folder_call(struct call *call);

/* own_path_for_host, for a relative path. */
char *folder_path_for_host(struct context *context, const char *path);

/* In a child of the context: makes the folder and the umask the real ones. It changes no record,
 * since the child may share its parent's memory. */
void folder_apply(const struct context *context);

#endif
