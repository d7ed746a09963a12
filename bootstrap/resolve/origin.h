/* The folders that modules name themselves: RPATH, RUNPATH and $ORIGIN. */
#ifndef BERTH_RESOLVE_ORIGIN_H
#define BERTH_RESOLVE_ORIGIN_H

#include "base/list.h"
#include "berth_loader.h"
#include "image/module.h"

#include <stdbool.h>
#include <stddef.h>

/* Expands $ORIGIN, $LIB and $PLATFORM in the first `length` bytes of `text`. The caller frees the
 * result. */
char *expand_origin(const struct module *module, const char *text, size_t length);
/* expand_origin, with the folder of `file` as $ORIGIN. */
char *expand_for(const char *file, const char *text, size_t length);
/* Adds the RPATH or RUNPATH folders that serve the requester to `out`. False if memory ran out. */
bool list_linked_folders(const struct module *requester, berth_folders which, struct list *out);

#endif
