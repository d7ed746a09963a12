/* Putting off the close of a descriptor while the host may have a lock on its file, and closing or
 * reusing it later. The records must be locked. */
#ifndef BERTH_BASE_PARKING_H
#define BERTH_BASE_PARKING_H

#include <stdbool.h>
#include <sys/stat.h>

/* Closes the file's parked descriptors, if the host can lose no lock by that. A look at the locks
 * would not do, since the host may take one just afterwards. So a holder **guards** the closes,
 * with a lock on the whole file that goes with the last of them. Failing that, the host must have
 * no descriptor. */
void parking_sweep(const struct stat *status);
/* From now on a close of this file is guarded, also at a moment when the host has no lock. */
void parking_watch(const struct stat *status);
/* A parked descriptor stays open, so what its close would have ended is ended here. */
bool parking_add(int number, const struct stat *status);
/* A parked descriptor that is open in that way, if the file has many; or NULL. */
struct lock_file *parking_find_reusable(const struct stat *status, int flags);

enum {
    PARKED_BEFORE_REUSE = 16 /* for one file */
};

#endif
