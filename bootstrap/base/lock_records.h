/* The table behind lock_files.h. It has a record for each holder, parked descriptor and watched
 * file, and finds records by their file. A change to it needs records_lock. */
#ifndef BERTH_BASE_LOCK_RECORDS_H
#define BERTH_BASE_LOCK_RECORDS_H

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

enum {
    BUCKETS = 256
};

enum role {
    UNUSED,
    WATCHED, /* no descriptor: the host has been seen to lock the file */
    HOLDER,  /* one without an owner counts as parked */
    PARKED
};

/* Records are never freed, so that they can be searched without the mutex. */
struct lock_file {
    struct lock_file *next;
    _Atomic(enum role) role;
    _Atomic(const void *) owner;
    _Atomic dev_t device;
    _Atomic ino_t inode;
    atomic_uint users; /* calls that are using the holder */
    atomic_int number;
    int flags;     /* as F_GETFL gives them */
    bool is_alone; /* no other descriptor shares its open file description */
};

struct record_counts {
    atomic_uint in_use;
    atomic_uint reusable; /* parked descriptors that are alone */
    atomic_uint forks_begun;
    atomic_uint forks_ended;
};

struct record_counts *record_counts(void);
struct lock_file *records_first(size_t bucket);

#define FOR_EACH_IN_BUCKET(each, bucket)                                                           \
    for (struct lock_file * (each) = records_first(bucket); (each); (each) = (each)->next)
#define FOR_EACH_OF_FILE(each, status)                                                             \
    FOR_EACH_IN_BUCKET (each, (status)->st_ino % BUCKETS)                                          \
        if (record_is_for(each, status))

/* What records_unlock restores: the signal mask and errno. */
struct section {
    sigset_t mask;
    int error;
};

/* Takes the table's mutex, and blocks all signals. So no signal handler can wait for a mutex that
 * its own thread has, and no stop can end a thread that has it. */
struct section records_lock(void);
void records_unlock(const struct section *section);
bool record_is_for(const struct lock_file *record, const struct stat *status);
/* Whether the record's descriptor still stands for its file. Other code may have closed it unseen,
 * and the number may be somebody else's by now. */
bool record_is_open(const struct lock_file *record);
void record_forget(struct lock_file *record);
struct lock_file *record_add(enum role role, int number, const struct stat *status, bool is_alone);
bool records_have(int number, const struct stat *status);
bool record_is_parked(const struct lock_file *record);
void record_close(struct lock_file *record);
/* Locks or unlocks the whole file for the descriptor's open file description, without waiting. */
bool set_whole_lock(int number, short type);
/* One of the locks on the file that is not this open file description's own. Its type is F_UNLCK if
 * there is none. */
struct flock some_lock_on(int number);
/* Opens the descriptor's file anew as a holder without an owner, for reading and writing if that is
 * allowed. NULL on failure. */
struct lock_file *holder_open(int number, const struct stat *status);
bool holder_allows(const struct lock_file *holder, int access);
/* A holder of the file that is free for use: it is parked, is alone, and allows that access. */
struct lock_file *holder_parked(const struct stat *status, int access);
/* Takes the holder from its owner, and unlocks the file. Closing the holder would not drop its
 * locks, since a forked child may have a copy of it. */
void holder_disown(struct lock_file *holder);
struct lock_file *holder_find(const void *owner, const struct stat *status);
/* Frees the table's mutex in a forked child, where the thread that had it is gone. */
void records_break_lock(void);

#endif
