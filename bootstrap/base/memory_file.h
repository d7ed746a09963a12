/* Files that live in memory. */
#ifndef BERTH_BASE_MEMORY_FILE_H
#define BERTH_BASE_MEMORY_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A file in memory that only this user can open, and that may be mapped as code; or -1. */
int memory_file_create(const char *name);
/* Whether the process may make a file of that size, with errno set if not. The kernel would answer
 * with SIGXFSZ, which ends the process. */
bool file_size_is_allowed(uint64_t size);
bool write_fully(int descriptor, const void *bytes, size_t size, off_t offset);

#endif
