/* Descriptors that berth keeps between loads.
 *
 * A program may close them or put other files at their numbers, as shells and daemons do, so
 * each is checked before it is used or closed. Their number is bounded. */
#ifndef BERTH_BASE_KEPT_FILE_H
#define BERTH_BASE_KEPT_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct kept_file {
    int number;   /* -1 for none */
    bool kept;    /* it counts against the limit on kept descriptors */
    dev_t device; /* `device` and `inode` are 0 until kept_file_identify */
    ino_t inode;
};

#define NO_FILE ((struct kept_file){.number = -1})

/* Notes the device and inode of the descriptor's file. A thread may have a table of descriptors of
 * its own, where the number means another file. So a descriptor that other threads may come to use
 * must be identified. */
bool kept_file_identify(struct kept_file *file);
/* Marks the descriptor to outlive the current load. False if too many are kept already, or if this
 * one cannot be kept. */
bool kept_file_keep(struct kept_file *file);
/* Whether the number still stands for the same file. One that is not identified is trusted. */
bool kept_file_is_open(const struct kept_file *file);
void kept_file_close(struct kept_file *file);
/* Whether `path` leads to the file, which must have been identified. */
bool kept_file_is_at(const struct kept_file *file, const char *path);

#endif
