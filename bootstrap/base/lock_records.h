/* The table behind lock_files.h: a record for each descriptor that is kept, by its file. */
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
    HOLDER,  /* without an owner, it is parked */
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
    int number;
    int flags;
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

struct section {
    sigset_t mask;
    int error;
};

/* With signals blocked, no handler can wait for its own thread, and no stop can end the holder. */
struct section records_lock(void);
void records_unlock(const struct section *section);
bool record_is_for(const struct lock_file *record, const struct stat *status);
/* Other code may have closed the descriptor unseen, and the number be somebody else's by now. */
bool record_is_open(const struct lock_file *record);
void record_forget(struct lock_file *record);
struct lock_file *record_add(enum role role, int number, const struct stat *status, bool is_alone);
bool records_have(int number, const struct stat *status);
bool record_is_parked(const struct lock_file *record);
void record_close(struct lock_file *record);
bool set_whole_lock(int number, short type);
/* One of the locks that anybody else has on the file; its type is F_UNLCK if there is none. */
struct flock some_lock_on(int number);
/* A holder is a description of berth's own, for reading and writing if it may be. A fork in the
 * meantime would give the child a copy that it does not know to close. */
struct lock_file *holder_open(int number, const struct stat *status);
bool holder_allows(const struct lock_file *holder, int access);
struct lock_file *holder_parked(const struct stat *status, int access);
/* A forked child may have a copy of the holder, so closing that would not drop its locks. */
void holder_disown(struct lock_file *holder);
struct lock_file *holder_find(const void *owner, const struct stat *status);
/* In a forked child, whose other threads are gone. */
void records_break_lock(void);

#endif
