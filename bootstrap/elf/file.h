/* A checked, read-only view of an ELF file's bytes. Nothing here trusts the file. */
#ifndef BERTH_ELF_FILE_H
#define BERTH_ELF_FILE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ELF_PAGE = 4096,
    ELF_REASON_SIZE = 160,
    ELF_MAX_NEEDED = 4096
};

static inline uint64_t page_down(uint64_t value) {
    return value & ~(uint64_t)(ELF_PAGE - 1);
}
static inline uint64_t page_up(uint64_t value) {
    return page_down(value + ELF_PAGE - 1);
}

enum elf_verdict {
    ELF_USABLE,
    ELF_FOREIGN, /* something else altogether: a search goes on */
    ELF_DAMAGED  /* what was meant, but broken: a search stops */
};

struct elf_table {
    const void *data;
    size_t size;
};

/* The tables that the dynamic linker reads. */
enum elf_table_kind {
    ELF_STRINGS,
    ELF_SYMBOLS,
    ELF_GNU_HASH,
    ELF_SYSV_HASH,
    ELF_VERSYM,
    ELF_VERNEED,
    ELF_VERDEF,
    ELF_RELA,
    ELF_PLT_RELA,
    ELF_RELR,
    ELF_TABLE_KINDS
};

/* A table, the dynamic section or a header. */
struct elf_part {
    uint64_t offset;
    uint64_t address; /* UINT64_MAX if it is not loaded */
    uint64_t size;
};
enum {
    ELF_PARTS = ELF_TABLE_KINDS + 3
};

struct elf {
    const unsigned char *bytes;
    size_t size;
    const Elf64_Ehdr *header;
    const Elf64_Phdr *segments;
    size_t segment_count;
    uint64_t memory_start; /* the span of the loadable segments */
    uint64_t memory_end;

    const Elf64_Dyn *dynamic; /* NULL in a static executable */
    size_t dynamic_count;     /* without the closing DT_NULL */
    struct elf_table tables[ELF_TABLE_KINDS];
    size_t symbol_count;
    size_t needed_count;
    unsigned highest_version;
    const char *soname; /* this and the next three may be NULL */
    const char *rpath;
    const char *runpath;
    const char *interpreter;

    uint64_t tls_size;
    bool executable;
    bool static_tls;        /* initial-exec references */
    bool linker_needs_code; /* IFUNC resolvers or text relocations */
    bool imports_tls;
    bool has_copies;
};

/* elf_headers.c */
enum elf_verdict elf_read(struct elf *elf, const void *bytes, size_t size,
                          char reason[ELF_REASON_SIZE]);
const Elf64_Phdr *elf_segment(const struct elf *elf, uint32_t type);
/* The loadable segment whose memory holds the whole range, or NULL. */
const Elf64_Phdr *elf_segment_holding(const struct elf *elf, uint64_t address, uint64_t size);
/* The file's bytes for a range of addresses, or NULL if they are absent or misaligned. */
const void *elf_at(const struct elf *elf, uint64_t address, uint64_t size, size_t alignment);
bool elf_is_code(const struct elf *elf, uint64_t address);
static inline uint64_t elf_offset_of(const struct elf *elf, const void *data) {
    return (uint64_t)((const unsigned char *)data - elf->bytes);
}

/* elf_dynamic.c. Gives NULL, or what is malformed. */
const char *elf_read_dynamic(struct elf *elf);
/* The value of a dynamic entry, or 0. */
uint64_t elf_tag(const struct elf *elf, int64_t tag);
bool elf_has_tag(const struct elf *elf, int64_t tag);
const char *elf_needed(const struct elf *elf, size_t index);
/* The position of a name among the DT_NEEDED entries; needed_count if it is not there. */
size_t elf_needed_index(const struct elf *elf, const char *name);

/* elf_check.c. Each check gives NULL, or what is malformed. */
const char *elf_check_versions(struct elf *elf);
const char *elf_check_symbols(struct elf *elf);
const char *elf_check_overlaps(const struct elf *elf);
/* All that the linker reads; gives their number. */
size_t elf_list_parts(const struct elf *elf, struct elf_part parts[ELF_PARTS]);

/* elf_relocations.c */
/* Raises symbol_count, since relocations may name symbols that the hash table leaves out. */
void elf_count_relocated_symbols(struct elf *elf);
/* Gives NULL, or what is malformed. */
const char *elf_check_relocations(struct elf *elf);

/* elf_symbols.c */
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
/* Whether any relocation uses the symbol, so that linking has to find it. */
bool elf_relocates(const struct elf *elf, size_t index);
bool elf_defines_version(const struct elf *elf, const char *version);
/* Each gives the first for NULL, and NULL after the last. */
const Elf64_Verneed *elf_next_need(const struct elf *elf, const Elf64_Verneed *need);
const Elf64_Vernaux *elf_next_version(const Elf64_Verneed *need, const Elf64_Vernaux *version);
/* The function that holds an address, from the full symbol table if there is one; or NULL. */
const char *elf_function_at(const struct elf *elf, uint64_t address);

#endif
