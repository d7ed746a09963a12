/* Checks that a module's dependencies have the symbol versions that it needs, before glibc links
 * it. */
#ifndef BERTH_RESOLVE_VERSIONS_H
#define BERTH_RESOLVE_VERSIONS_H

#include "base/list.h"
#include "berth.h"
#include "image/module.h"

/* Adds a line to `problems` for each version that the module needs and its dependency lacks. */
berth_status versions_check(const struct module *module, struct list *problems);

#endif
