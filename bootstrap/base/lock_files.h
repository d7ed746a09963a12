/* Gives each context record locks (fcntl's F_SETLK) of its own, and keeps its closes from dropping
 * the host's.
 *
 * The kernel gives such locks to the process, and drops all of them for a file when any descriptor
 * for that file is closed. So berth keeps two kinds of descriptor open:
 *
 * - A **holder** carries one context's locks on one file, as locks of an open file description.
 *   Those exclude each other within a process too, and no other close drops them. (It is not the
 *   glossary's holder, which keeps a context loaded.)
 * - A **parked** descriptor is one whose close has been put off, since the host may have a lock.
 *
 * An `owner` is a context, and a `number` is a descriptor. All of this is async-signal-safe, is no
 * cancellation point, and leaves errno alone. */
#ifndef BERTH_BASE_LOCK_FILES_H
#define BERTH_BASE_LOCK_FILES_H

#include <stdbool.h>
#include <sys/stat.h>

struct lock_file;

/* The owner's holder for the descriptor's file, which is opened if need be; NULL if that fails. It
 * stays open until lock_file_release. `access` is the O_ACCMODE that the lock needs, or -1 for
 * any. */
struct lock_file *lock_file_hold(const void *owner, int number, const struct stat *status,
                                 int access);
int lock_file_number(const struct lock_file *holder);
void lock_file_release(struct lock_file *holder);

/* Call this before closing a descriptor. It drops the owner's locks on the file, as a process's
 * close would. True if it has also taken the descriptor over, which the caller must then not close.
 * `owner` may be NULL. */
bool lock_files_take_over(const void *owner, int number);
/* Whether a close of the descriptor could drop anybody's lock. */
bool lock_files_matter(int number);

/* close(), for berth's own descriptor of a file that the host may have locked. */
void close_sparing_locks(int number);
/* Whether the number is a holder or is parked, and so closed as far as any context knows. */
bool lock_files_have(int number);
/* Drops the owner's locks on the descriptor's file, ahead of a call that replaces the descriptor.
 * If that is a holder, it moves out of the way and keeps its locks. */
void lock_files_drop_for(const void *owner, int number);
void lock_files_drop_all(const void *owner);

/* A parked descriptor that can serve in place of this openat, or -1. Without reuse, code that opens
 * and closes a file while the host has a lock on it would use up all descriptors. */
int lock_files_reopen(int folder, const char *path, int flags);

void lock_files_before_fork(void);
void lock_files_after_fork(bool is_child);

#endif
