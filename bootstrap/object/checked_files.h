/* The user's cache of the outlines of files that have passed the full check. With it, the start of
 * a process need not read each file that ld.so is about to read. Without it, every file is checked
 * in full. */
#ifndef BERTH_OBJECT_CHECKED_FILES_H
#define BERTH_OBJECT_CHECKED_FILES_H

#include "object.h"

#include <stdbool.h>

/* Facts that the full check finds, and that an outline lacks. */
enum file_traits {
    FILE_OPENS_LIBRARIES = 1,
    FILE_USES_SERVICES = 2,
    FILE_HAS_CAPABILITIES = 4
};

/* Looks the file up by object->status. If it is known, the object gets the outline as its bytes,
 * and the traits. */
bool checked_file_recall(struct object *object);
void checked_file_remember(const struct object *object);

#endif
