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
    bool kept;    /* counted against the budget */
    dev_t device; /* this and the next are 0 until it is identified */
    ino_t inode;
};

#define NO_FILE ((struct kept_file){.number = -1})

/* Notes which file it is. A thread may have a table of descriptors of its own, so one that other
 * threads can come to use must be identified. */
bool kept_file_identify(struct kept_file *file);
/* Marks it to outlive the current load. False if the budget is spent. */
bool kept_file_keep(struct kept_file *file);
bool kept_file_is_open(const struct kept_file *file);
void kept_file_close(struct kept_file *file);
/* Whether `path` leads to it. */
bool kept_file_is_at(const struct kept_file *file, const char *path);

#endif
