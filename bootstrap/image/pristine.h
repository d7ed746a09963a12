/* Saving and restoring a module's writable data, which makes a reset cheap. */
#ifndef BERTH_IMAGE_PRISTINE_H
#define BERTH_IMAGE_PRISTINE_H

#include "module.h"

#include <stdbool.h>

/* Whether restoring the writable data is all it takes to make the module new again. */
bool module_is_restorable(const struct module *module);
/* Call it after linking, before the constructors have run. False if memory ran out. */
bool module_save_pristine(struct module *module);
void module_restore_pristine(const struct module *module);

#endif
