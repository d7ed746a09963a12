/* Looking up symbols and versions in a checked file. */
#ifndef BERTH_ELF_SYMBOLS_H
#define BERTH_ELF_SYMBOLS_H

#include "file.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

const char *elf_string(const struct elf *elf, uint64_t offset);

static inline const Elf64_Sym *elf_symbol(const struct elf *elf, size_t index) {
    return (const Elf64_Sym *)elf->tables[ELF_SYMBOLS].data + index;
}

static inline const char *elf_symbol_name(const struct elf *elf, const Elf64_Sym *symbol) {
    return (const char *)elf->tables[ELF_STRINGS].data + symbol->st_name;
}

/* The version that a symbol has or asks for, or NULL. */
const char *elf_symbol_version(const struct elf *elf, size_t index);
/* An exported definition; of the default version if `version` is NULL. */
const Elf64_Sym *elf_find(const struct elf *elf, const char *name, const char *version);
bool elf_imports(const struct elf *elf, const char *name);
static inline bool elf_opens_libraries(const struct elf *elf) {
    return elf_imports(elf, "dlopen") || elf_imports(elf, "dlmopen");
}
/* Walks the relocations that name a symbol. *position begins at 0. NULL after the last. */
const Elf64_Rela *elf_next_reference(const struct elf *elf, size_t *position);
bool elf_defines_version(const struct elf *elf, const char *version);
/* Whether `elf` defines every version that `other` does. */
bool elf_has_versions_of(const struct elf *elf, const struct elf *other);
/* The oldest glibc that has all the versions that the file needs, as 2034 for 2.34; 0 for any. */
uint32_t elf_oldest_glibc(const struct elf *elf);
/* These walk the libraries whose versions the file needs, and the versions needed of one. Each
 * gives the first for NULL, and NULL after the last. */
const Elf64_Verneed *elf_next_need(const struct elf *elf, const Elf64_Verneed *need);
const Elf64_Vernaux *elf_next_version(const Elf64_Verneed *need, const Elf64_Vernaux *version);
/* The name of the function that holds an address, or NULL. It comes from the full symbol table if
 * the file has one, and otherwise from the dynamic one. */
const char *elf_function_at(const struct elf *elf, uint64_t address);
const Elf64_Sym *elf_function_symbol_at(const struct elf *elf, uint64_t address);

#endif
