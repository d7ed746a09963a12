/* The folders of LD_LIBRARY_PATH. ld.so reads the variable once, when a program starts, and so does
 * berth: the host's when the process starts, and a program's when its run does. */
#ifndef BERTH_RESOLVE_LIBRARY_PATH_H
#define BERTH_RESOLVE_LIBRARY_PATH_H

#include "base/list.h"
#include "context/context.h"
#include "context/resource.h"

#include <stdbool.h>

extern const struct resource library_path_resource;

/* Reads the variable for the context's program. False if memory ran out. */
bool library_path_read(struct context *context);
/* Undoes library_path_read after a check or an explanation, unless the context has run a
 * program. */
void library_path_forget(struct context *context);
/* Adds the folders to `out`, expanded and absolute. False if memory ran out. */
bool list_library_path(const struct context *context, const struct module *requester,
                       struct list *out);

#endif
