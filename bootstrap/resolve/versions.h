/* Checking symbol versions before glibc would. */
#ifndef BERTH_RESOLVE_VERSIONS_H
#define BERTH_RESOLVE_VERSIONS_H

#include "base/list.h"
#include "berth.h"
#include "image/module.h"

/* link_errors.c */
/* Adds a line to `problems` for each version that the module needs and its dependency lacks. */
berth_status link_check_versions(const struct module *module, struct list *problems);

#endif
