/* Telling whether an executable would run with other rights, and whether berth can choose its
 * libraries. */
#ifndef BERTH_OBJECT_PRIVILEGES_H
#define BERTH_OBJECT_PRIVILEGES_H

#include "object.h"

/* Why the kernel would start an executable with other rights than ours; NULL if it would not. */
const char *object_why_privileged(const struct object *object);
/* Why an executable cannot be given libraries of our choice; NULL if it can. */
const char *object_why_no_paths(const struct object *object);

#endif
