/* Checking the contents of the tables, which glibc follows without looking. */
#ifndef BERTH_ELF_CHECK_H
#define BERTH_ELF_CHECK_H

#include "file.h"

#include <stddef.h>
#include <stdint.h>

/* Each check gives NULL, or what is malformed. */
const char *elf_check_versions(struct elf *elf);
const char *elf_check_symbols(struct elf *elf);
const char *elf_check_overlaps(const struct elf *elf);

/* A table, the dynamic section or a header. */
struct elf_part {
    uint64_t offset;
    uint64_t address; /* UINT64_MAX if it is not loaded */
    uint64_t size;
};

enum {
    ELF_PARTS = ELF_TABLE_KINDS + 3
};

/* All that the linker reads; gives their number. */
size_t elf_list_parts(const struct elf *elf, struct elf_part parts[ELF_PARTS]);

#endif
