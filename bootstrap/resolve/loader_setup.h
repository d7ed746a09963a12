/* Handing a loader its keys, and noticing those that it never reads. */
#ifndef BERTH_RESOLVE_LOADER_SETUP_H
#define BERTH_RESOLVE_LOADER_SETUP_H

#include "berth.h"
#include "config.h"
#include "loader.h"

/* Calls the loader's `open` with the keys of a section. */
berth_status loader_set_up(struct loader *loader, const struct config *config, const char *section);

#endif
