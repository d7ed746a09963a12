/* Descriptors that berth keeps open for the sake of record locks (fcntl's F_SETLK).
 *
 * The kernel gives such locks to the process, and drops all of them for a file when any descriptor
 * for that file is closed. So there are two kinds of descriptor here:
 *
 * - A **holder** carries one context's locks on one file, as locks of an open file description.
 * Those exclude each other within a process too, and no other close drops them.
 * - A **parked** descriptor is one whose close has been put off, since the host may have a lock.
 *
 * An owner is a context. All of this is async-signal-safe, is no cancellation point, and leaves
 * errno alone. */
#ifndef BERTH_BASE_LOCK_FILES_H
#define BERTH_BASE_LOCK_FILES_H

#include <stdbool.h>
#include <sys/stat.h>

struct lock_file;

/* The owner's holder for the file that `number` has, which is made if need be; NULL if that fails.
 * It stays open until lock_file_release. `access` is the O_ACCMODE that the lock needs, or -1 for
 * any. */
struct lock_file *lock_file_hold(const void *owner, int number, const struct stat *status,
                                 int access);
int lock_file_number(const struct lock_file *holder);
void lock_file_release(struct lock_file *holder);

/* Before a close. Drops the owner's locks on the file, as a process's close would. True if it has
 * also taken the descriptor over, which must then not be closed. `owner` may be NULL. */
bool lock_files_take_over(const void *owner, int number);
/* Whether a close of the descriptor could drop anybody's lock. */
bool lock_files_matter(int number);

/* close(), for berth's own descriptor of a file that the host may have locked. */
void close_sparing_locks(int number);
/* Whether the number is a holder or is parked, and so closed as far as any context knows. */
bool lock_files_have(int number);
/* Before a call that replaces the descriptor. It drops the owner's locks on its file. */
void lock_files_drop_for(const void *owner, int number);
void lock_files_drop_all(const void *owner);

/* A parked descriptor to give in place of opening that file yet again, or -1. Without this, code
 * that opens and closes a file while the host has a lock would use up all descriptors. */
int lock_files_reopen(int folder, const char *path, int flags);

void lock_files_before_fork(void);
void lock_files_after_fork(bool is_child);

#endif
