/* Opening a loader module so that overwriting its file cannot harm it. glibc maps such a module
 * from its real file, and not from a snapshot, so that $ORIGIN and dladdr work as in any
 * library. */
#ifndef BERTH_DETACH_H
#define BERTH_DETACH_H

#include "elf/file.h"

/* dlopen. A module that this call has mapped then gets copies in place of its file's pages, where
 * the system allows that, so overwriting the file cannot reach it. `elf` describes the file. */
void *dlopen_detached(const char *path, const struct elf *elf);

#endif
