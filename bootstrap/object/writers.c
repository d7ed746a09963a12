/* Detects writers by a file's times, a read lease and the inode's lock. These rest on how Linux and
 * its file systems behave, which the comment on each function gives. */
#include "writers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <time.h>
#include <unistd.h>

enum {
    TICK_MS = 50,
    COARSEST_TICK_MS = 3000
};

static int64_t age_ms(const struct stat *status) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (now.tv_sec - status->st_ctim.tv_sec) * 1000 +
           (now.tv_nsec - status->st_ctim.tv_nsec) / 1000000;
}

/* File times tick coarsely, at worst every two seconds, so a file that changed within the last tick
 * can change again without showing it. A time without nanoseconds is taken to come from such a slow
 * clock. */
bool file_is_settled(const struct stat *status) {
    return age_ms(status) > (status->st_ctim.tv_nsec ? TICK_MS : COARSEST_TICK_MS);
}

static bool same_time(struct timespec a, struct timespec b) {
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool file_status_is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           same_time(a->st_mtim, b->st_mtim) && same_time(a->st_ctim, b->st_ctim);
}

/* The kernel refuses a read lease on a file that is open for writing. If somebody opens the file
 * for writing in the instant that the lease is held, the kernel sends a signal. That is set to
 * SIGURG, which does nothing by default. */
enum writers file_writers(int file, const struct stat *status) {
    int64_t age = age_ms(status);
    if (age > COARSEST_TICK_MS)
        return NO_WRITER;
    if (fcntl(file, F_SETSIG, SIGURG) != 0 || fcntl(file, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN && age >= 0 && age <= TICK_MS ? A_WRITER : MAYBE_A_WRITER;
    fcntl(file, F_SETLEASE, F_UNLCK);
    return NO_WRITER;
}

/* Reading does not wait for the inode's lock, which a write holds; seeking to data does. */
void file_await_write(int file) {
    lseek(file, 0, SEEK_DATA);
}

static bool is_local_disk(const struct statfs *system) {
    return system->f_type == EXT4_SUPER_MAGIC || system->f_type == XFS_SUPER_MAGIC ||
           system->f_type == BTRFS_SUPER_MAGIC;
}

/* A store through a shared mapping changes a file's times only if the page was clean, so this has
 * the dirty pages written out. On a file system in memory, pages never become clean. An overlay
 * needs fdatasync, since it does not pass sync_file_range on to the file beneath. */
bool file_make_writes_show(int file, bool must_be_sure) {
    struct statfs system;
    if (fstatfs(file, &system) != 0 || system.f_type == TMPFS_MAGIC ||
        system.f_type == RAMFS_MAGIC || (must_be_sure && !is_local_disk(&system)))
        return false;
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return fdatasync(file) == 0;
    return sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) == 0;
}
