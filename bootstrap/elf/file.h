/* A checked, read-only view of an ELF file's bytes. Nothing here trusts the file. */
#ifndef BERTH_ELF_FILE_H
#define BERTH_ELF_FILE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ELF_REASON_SIZE = 160,
    ELF_MAX_NEEDED = 4096
};

enum elf_verdict {
    ELF_USABLE,
    ELF_NOT_ELF, /* a file of another format, such as a script: a search goes on */
    ELF_FOREIGN, /* no module for this host, such as another processor's: a search goes on */
    ELF_DAMAGED  /* the module that was sought, but broken: a search stops */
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
    const char *soname; /* `soname` and the next three may be NULL */
    const char *rpath;
    const char *runpath;
    const char *interpreter;

    uint64_t tls_size;
    bool executable;
    bool static_tls;        /* it has initial-exec references to thread-local data */
    bool linker_needs_code; /* linking runs or changes its code: IFUNCs or text relocations */
    bool text_relocations;
    bool tls_descriptors;
    bool imports_tls;
    bool has_unique; /* STB_GNU_UNIQUE symbols */
    bool has_copies; /* copy relocations */
};

/* The end of a range, or UINT64_MAX if that would overflow. */
static inline uint64_t end_of(uint64_t offset, uint64_t size) {
    return offset > UINT64_MAX - size ? UINT64_MAX : offset + size;
}

const Elf64_Phdr *elf_segment(const struct elf *elf, uint32_t type);
/* The loadable segment whose memory holds the whole range, or NULL. */
const Elf64_Phdr *elf_segment_holding(const struct elf *elf, uint64_t address, uint64_t size);
/* The file's bytes for a range of addresses, or NULL if they are absent or misaligned. */
const void *elf_at(const struct elf *elf, uint64_t address, uint64_t size, size_t alignment);
bool elf_is_code(const struct elf *elf, uint64_t address);
static inline uint64_t elf_offset_of(const struct elf *elf, const void *data) {
    return (uint64_t)((const unsigned char *)data - elf->bytes);
}

/* The value of a dynamic entry, or 0. */
uint64_t elf_tag(const struct elf *elf, int64_t tag);
bool elf_has_tag(const struct elf *elf, int64_t tag);
const char *elf_needed(const struct elf *elf, size_t index);
/* The position of a name among the DT_NEEDED entries; needed_count if it is not there. */
size_t elf_needed_index(const struct elf *elf, const char *name);

#endif
