/* dlclose in a context. */
#ifndef BERTH_LOAD_CLOSING_H
#define BERTH_LOAD_CLOSING_H

#include "image/module.h"

#include <stdbool.h>

/* Undoes one dlopen. What is then unused has its destructors run, and no name finds it again. It is
 * also unmapped, if berth knows that nothing points into it. False if the module is not open. */
bool module_close(struct module *module);
/* Makes `user` keep `used` open, as after a dlsym that has searched the whole scope. */
void module_note_use(struct module *user, struct module *used);

#endif
