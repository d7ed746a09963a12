/* The search path of a context: its own folders, then its runtime's. */
#ifndef BERTH_RESOLVE_FOLDERS_H
#define BERTH_RESOLVE_FOLDERS_H

#include "berth.h"
#include "context/context.h"
#include "context/resource.h"

#include <stdbool.h>
#include <stddef.h>

extern const struct resource folder_resource;

berth_status context_add_folder(struct context *context, const char *folder);
bool context_has_own_folders(const struct context *context);
/* Folder number `index`, or NULL. It stays valid while the context is loaded. */
const char *search_folder(const struct context *context, size_t index);

#endif
