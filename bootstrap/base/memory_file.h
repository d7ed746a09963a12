/* Creating files that live in memory, and writing files within the process's limit on their
 * size. */
#ifndef BERTH_BASE_MEMORY_FILE_H
#define BERTH_BASE_MEMORY_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A file in memory that only this user can open, and that may be mapped as code; or -1. */
int memory_file_create(const char *name);
/* The largest size that the process's files may have (ulimit -f). */
uint64_t file_size_limit(void);
/* Writes all the bytes at `offset`. If they would end past `limit`, it fails with EFBIG, since a
 * write past file_size_limit() would have the kernel end the process with SIGXFSZ. */
bool write_fully(int descriptor, const void *bytes, size_t size, off_t offset, uint64_t limit);

#endif
