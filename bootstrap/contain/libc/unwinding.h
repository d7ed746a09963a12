/* Unwind tables for the template's trampolines. A thread may be cancelled at any instruction of a
 * system call, and without these its destructors would then be skipped. */
#ifndef BERTH_CONTAIN_LIBC_UNWINDING_H
#define BERTH_CONTAIN_LIBC_UNWINDING_H

#include "arch/system_calls.h"
#include "elf/file.h"
#include "elf/functions.h"

#include <stddef.h>
#include <stdint.h>

/* The bytes that unwinding_write needs. */
size_t unwinding_size(const struct unwind_index *index, size_t marks);

/* Writes a longer index of libc's tables at `at`, followed by one record for all that `writer` has
 * written. */
void unwinding_write(unsigned char *base, uint64_t at, const struct elf *elf,
                     const struct code_writer *writer);

#endif
