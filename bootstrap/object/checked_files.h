/* The user's cache of the outlines of files that have passed the full check, so that starting a
 * process need not read again what ld.so is about to. Without it, every file is checked in full. */
#ifndef BERTH_OBJECT_CHECKED_FILES_H
#define BERTH_OBJECT_CHECKED_FILES_H

#include "object.h"

#include <stdbool.h>

/* What the full check has found. */
enum file_traits {
    FILE_OPENS_LIBRARIES = 1,
    FILE_USES_SERVICES = 2,
    FILE_HAS_CAPABILITIES = 4
};

/* If the file is known with the object's status, the object gets the outline as its bytes. */
bool checked_file_recall(struct object *object);
void checked_file_remember(const struct object *object);

#endif
