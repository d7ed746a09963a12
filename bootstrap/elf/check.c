/* Checks the version records and the symbols, and that no two of the linker's tables overlap.
 * dynamic.c calls these checks once it has located the tables. Along the way they fill in fields of
 * struct elf, such as highest_version. */
#include "check.h"

#include "file.h"
#include "symbols.h"

enum {
    VERSION_INDEX = 0x7fff,
    MAX_VERSIONS = 1 << 16
};

/* Walks a table of version records, which point to each other by offsets. */
struct walk {
    struct elf *elf;
    struct elf_table *table;
    uint64_t start;
    unsigned records;
    unsigned highest;
};

/* Gives the record at the address, or NULL if it is out of bounds. The file does not state the
 * table's size, so the table is extended to cover each record. */
static const void *record_at(struct walk *walk, uint64_t address, size_t size) {
    if (++walk->records > MAX_VERSIONS)
        return NULL;
    size_t extent = address + size - walk->start;
    if (!elf_at(walk->elf, walk->start, extent, 4) || address % 4)
        return NULL;
    walk->table->data = elf_at(walk->elf, walk->start, extent, 4);
    walk->table->size = extent > walk->table->size ? extent : walk->table->size;
    return elf_at(walk->elf, address, size, 4);
}

static void note_index(struct walk *walk, unsigned index) {
    index &= VERSION_INDEX;
    walk->highest = index > walk->highest ? index : walk->highest;
}

static bool check_needed_versions(struct walk *walk, uint64_t address) {
    for (;;) {
        const Elf64_Vernaux *version = record_at(walk, address, sizeof *version);
        if (!version || !elf_string(walk->elf, version->vna_name))
            return false;
        note_index(walk, version->vna_other);
        if (!version->vna_next)
            return true;
        address += version->vna_next;
    }
}

static bool check_needs(struct walk *walk) {
    for (uint64_t address = walk->start;;) {
        const Elf64_Verneed *need = record_at(walk, address, sizeof *need);
        if (!need || need->vn_version != 1 || !elf_string(walk->elf, need->vn_file) ||
            !check_needed_versions(walk, address + need->vn_aux))
            return false;
        if (!need->vn_next)
            return true;
        address += need->vn_next;
    }
}

static bool check_definitions(struct walk *walk) {
    for (uint64_t address = walk->start;;) {
        const Elf64_Verdef *definition = record_at(walk, address, sizeof *definition);
        const Elf64_Verdaux *name =
            definition ? record_at(walk, address + definition->vd_aux, sizeof *name) : NULL;
        if (!name || definition->vd_version != 1 || !elf_string(walk->elf, name->vda_name))
            return false;
        note_index(walk, definition->vd_ndx);
        if (!definition->vd_next)
            return true;
        address += definition->vd_next;
    }
}

const char *elf_check_versions(struct elf *elf) {
    struct walk needs = {elf, &elf->tables[ELF_VERNEED], elf_tag(elf, DT_VERNEED), 0, 0};
    struct walk definitions = {elf, &elf->tables[ELF_VERDEF], elf_tag(elf, DT_VERDEF), 0, 0};
    if ((elf_has_tag(elf, DT_VERNEED) && !check_needs(&needs)) ||
        (elf_has_tag(elf, DT_VERDEF) && !check_definitions(&definitions)))
        return "the symbol versions";
    elf->highest_version =
        needs.highest > definitions.highest ? needs.highest : definitions.highest;
    return elf->highest_version && !elf->tables[ELF_VERSYM].data ? "the symbol versions" : NULL;
}

/* Whether a symbol's value lies where its type requires. The linker calls an IFUNC's resolver, and
 * berth may call a function as an entry point. */
static bool is_in_place(const struct elf *elf, const Elf64_Sym *symbol) {
    if (symbol->st_shndx == SHN_UNDEF)
        return true;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return symbol->st_shndx != SHN_ABS && elf_is_code(elf, symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS)
        return symbol->st_value <= elf->tls_size && (elf->tls_size || !symbol->st_size);
    return ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_ABS ||
           symbol->st_value <= elf->memory_end;
}

const char *elf_check_symbols(struct elf *elf) {
    const Elf64_Versym *versions = elf->tables[ELF_VERSYM].data;
    for (size_t i = 0; i < elf->symbol_count; i++) {
        const Elf64_Sym *symbol = elf_symbol(elf, i);
        if (symbol->st_name >= elf->tables[ELF_STRINGS].size)
            return "a symbol's name";
        unsigned version = versions ? versions[i] & VERSION_INDEX : 0;
        if (version > VER_NDX_GLOBAL && version > elf->highest_version)
            return "a symbol's version";
        if (!is_in_place(elf, symbol))
            return "a symbol's address";
        if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC && symbol->st_shndx != SHN_UNDEF)
            elf->linker_needs_code = true;
        elf->has_unique |= ELF64_ST_BIND(symbol->st_info) == STB_GNU_UNIQUE;
    }
    return NULL;
}

static uint64_t address_of(const struct elf *elf, uint64_t offset) {
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *load = &elf->segments[i];
        if (load->p_type == PT_LOAD && offset - load->p_offset < load->p_filesz)
            return offset - load->p_offset + load->p_vaddr;
    }
    return UINT64_MAX;
}

size_t elf_list_parts(const struct elf *elf, struct elf_part parts[ELF_PARTS]) {
    static const int64_t tags[ELF_TABLE_KINDS] = {
        [ELF_STRINGS] = DT_STRTAB, [ELF_SYMBOLS] = DT_SYMTAB, [ELF_GNU_HASH] = DT_GNU_HASH,
        [ELF_SYSV_HASH] = DT_HASH, [ELF_VERSYM] = DT_VERSYM,  [ELF_VERNEED] = DT_VERNEED,
        [ELF_VERDEF] = DT_VERDEF,  [ELF_RELA] = DT_RELA,      [ELF_PLT_RELA] = DT_JMPREL,
        [ELF_RELR] = DT_RELR};
    const Elf64_Ehdr *header = elf->header;
    size_t count = 0;
    parts[count++] = (struct elf_part){0, address_of(elf, 0), sizeof *header};
    parts[count++] = (struct elf_part){header->e_phoff, address_of(elf, header->e_phoff),
                                       elf->segment_count * sizeof(Elf64_Phdr)};
    parts[count++] =
        (struct elf_part){elf_offset_of(elf, elf->dynamic), elf_segment(elf, PT_DYNAMIC)->p_vaddr,
                          (elf->dynamic_count + 1) * sizeof(Elf64_Dyn)};
    for (size_t i = 0; i < ELF_TABLE_KINDS; i++)
        if (elf->tables[i].data)
            parts[count++] = (struct elf_part){elf_offset_of(elf, elf->tables[i].data),
                                               elf_tag(elf, tags[i]), elf->tables[i].size};
    return count;
}

/* berth rewrites these parts in an image. If two overlapped, rewriting one would change the other
 * after it has been checked. */
const char *elf_check_overlaps(const struct elf *elf) {
    struct elf_part parts[ELF_PARTS];
    for (size_t a = elf_list_parts(elf, parts); a--;)
        for (size_t b = 0; b < a; b++)
            if (parts[a].offset < parts[b].offset + parts[b].size &&
                parts[b].offset < parts[a].offset + parts[a].size)
                return "the linker's tables overlap";
    return NULL;
}
