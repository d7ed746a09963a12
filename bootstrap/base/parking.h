/* Putting off the close of a descriptor while the host may have a lock on its file, and closing or
 * reusing the descriptor later. The caller must have called records_lock. */
#ifndef BERTH_BASE_PARKING_H
#define BERTH_BASE_PARKING_H

#include <stdbool.h>
#include <sys/stat.h>

/* Closes the file's parked descriptors, if the host can lose no lock by that. A look at the locks
 * is not proof, since the host may take one just afterwards. So a holder **guards** the closes: it
 * locks the whole file, and is closed last. If that lock is refused, the host must have no
 * descriptor for the file. If the file has no holder to guard it, seeing no lock is enough too. */
void parking_sweep(const struct stat *status);
/* Notes that the host locks this file. From now on its closes are guarded, even at a moment when
 * the host has no lock. Only the files that were noted last are remembered. */
void parking_watch(const struct stat *status);
/* Parks the descriptor, and closes it at once if that is safe. If it stays open and has no
 * duplicate, its flock and description locks are dropped, as its close would have done. False if
 * there is no memory for a record. */
bool parking_add(int number, const struct stat *status);
/* A parked descriptor of the file that is open as `flags` ask, if there are PARKED_BEFORE_REUSE
 * such; or NULL. */
struct lock_file *parking_find_reusable(const struct stat *status, int flags);

enum {
    PARKED_BEFORE_REUSE = 16 /* for one file */
};

#endif
