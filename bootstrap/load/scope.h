/* The order in which a module's symbols are looked up. */
#ifndef BERTH_LOAD_SCOPE_H
#define BERTH_LOAD_SCOPE_H

#include "base/list.h"
#include "image/image.h"
#include "image/module.h"
#include "resolve/plan.h"

#include <stdbool.h>

/* Fills in the scope of a job whose fresh modules are listed. False if memory ran out. */
bool scope_of_load(const struct plan *plan, struct link_job *job);
/* What dlsym searches for RTLD_DEFAULT, before the host. */
bool scope_of_caller(struct module *caller, struct list *scope);
/* The module that holds the context's instance of a symbol that `module` defines. That is `module`
 * itself, unless the symbol is unique. */
struct module *scope_owner_of(struct module *module, const char *name);

#endif
