/* Checks of a file's versions and symbols, and of where its tables lie. glibc follows these without
 * checking them, so a damaged file would crash inside dlopen. */
#ifndef BERTH_ELF_CHECK_H
#define BERTH_ELF_CHECK_H

#include "file.h"

#include <stddef.h>
#include <stdint.h>

/* Each check gives NULL, or what is malformed. */
const char *elf_check_versions(struct elf *elf);
const char *elf_check_symbols(struct elf *elf);
const char *elf_check_overlaps(const struct elf *elf);

/* A part of the file that the dynamic linker reads: a table, the dynamic section or a header. */
struct elf_part {
    uint64_t offset;
    uint64_t address; /* UINT64_MAX if it is not loaded */
    uint64_t size;
};

enum {
    ELF_PARTS = ELF_TABLE_KINDS + 3
};

/* Lists all such parts of the file, and gives their number. */
size_t elf_list_parts(const struct elf *elf, struct elf_part parts[ELF_PARTS]);

#endif
