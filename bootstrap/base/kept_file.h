/* Descriptors that berth keeps between loads.
 *
 * A program may close them or put other files at their numbers, as shells and daemons do, so
 * each is checked before it is used or closed. Their number is bounded. */
#ifndef BERTH_DESCRIPTOR_H
#define BERTH_DESCRIPTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct descriptor {
    int number; /* -1 for none */
    bool kept;  /* counted against the budget, and identified by the next two */
    dev_t device;
    ino_t inode;
};

#define NO_DESCRIPTOR ((struct descriptor){.number = -1})

/* Marks it to outlive the current load. False if the budget is spent. */
bool descriptor_keep(struct descriptor *descriptor);
bool descriptor_is_open(const struct descriptor *descriptor);
void descriptor_close(struct descriptor *descriptor);

/* A file in memory that only this user can open, and that may be mapped as code; or -1. */
int memory_file_create(const char *name);
bool write_fully(int descriptor, const void *bytes, size_t size, off_t offset);

#endif
