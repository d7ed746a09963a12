/* Files that live in memory. */
#ifndef BERTH_BASE_MEMORY_FILE_H
#define BERTH_BASE_MEMORY_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A file in memory that only this user can open, and that may be mapped as code; or -1. */
int memory_file_create(const char *name);
/* The size that the process's files may have. Past it the kernel would end the process, with
 * SIGXFSZ, so write_fully takes it and fails with EFBIG instead. */
uint64_t file_size_limit(void);
bool write_fully(int descriptor, const void *bytes, size_t size, off_t offset, uint64_t limit);

#endif
