/* Finds symbols through the GNU or System V hash table, and walks the version records. Those have
 * been checked already. The full symbol table has not, so the lookup by address checks it as it
 * reads. */
#include "symbols.h"

#include "base/text.h"
#include "file.h"
#include "gnu_hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    VERSION_INDEX = 0x7fff,
    VERSION_HIDDEN = 0x8000
};

static const void *ahead(const void *record, uint32_t bytes) {
    return (const char *)record + bytes;
}

const char *elf_string(const struct elf *elf, uint64_t offset) {
    const struct elf_table *strings = &elf->tables[ELF_STRINGS];
    return offset < strings->size ? (const char *)strings->data + offset : NULL;
}

const Elf64_Verneed *elf_next_need(const struct elf *elf, const Elf64_Verneed *need) {
    if (!need)
        return elf->tables[ELF_VERNEED].data;
    return need->vn_next ? ahead(need, need->vn_next) : NULL;
}

const Elf64_Vernaux *elf_next_version(const Elf64_Verneed *need, const Elf64_Vernaux *version) {
    if (!version)
        return ahead(need, need->vn_aux);
    return version->vna_next ? ahead(version, version->vna_next) : NULL;
}

static const Elf64_Verdef *next_definition(const struct elf *elf, const Elf64_Verdef *definition) {
    if (!definition)
        return elf->tables[ELF_VERDEF].data;
    return definition->vd_next ? ahead(definition, definition->vd_next) : NULL;
}

static const char *definition_name(const struct elf *elf, const Elf64_Verdef *definition) {
    const Elf64_Verdaux *name = ahead(definition, definition->vd_aux);
    return elf_string(elf, name->vda_name);
}

bool elf_defines_version(const struct elf *elf, const char *version) {
    for (const Elf64_Verdef *each = NULL; (each = next_definition(elf, each));)
        if (strcmp(definition_name(elf, each), version) == 0)
            return true;
    return false;
}

bool elf_has_versions_of(const struct elf *elf, const struct elf *other) {
    for (const Elf64_Verdef *each = NULL; (each = next_definition(other, each));)
        if (!(each->vd_flags & VER_FLG_BASE) &&
            !elf_defines_version(elf, definition_name(other, each)))
            return false;
    return true;
}

static unsigned version_word(const struct elf *elf, size_t index) {
    const Elf64_Versym *versions = elf->tables[ELF_VERSYM].data;
    return versions ? versions[index] : VER_NDX_GLOBAL;
}

const char *elf_symbol_version(const struct elf *elf, size_t index) {
    unsigned wanted = version_word(elf, index) & VERSION_INDEX;
    if (wanted <= VER_NDX_GLOBAL)
        return NULL;
    for (const Elf64_Verdef *each = NULL; (each = next_definition(elf, each));)
        if ((each->vd_ndx & VERSION_INDEX) == wanted)
            return definition_name(elf, each);
    for (const Elf64_Verneed *need = NULL; (need = elf_next_need(elf, need));)
        for (const Elf64_Vernaux *each = NULL; (each = elf_next_version(need, each));)
            if ((each->vna_other & VERSION_INDEX) == wanted)
                return elf_string(elf, each->vna_name);
    return NULL;
}

/* A definition without a version satisfies a request for any, as it does when linking. */
static bool matches(const struct elf *elf, size_t index, const char *name, const char *version) {
    const Elf64_Sym *symbol = elf_symbol(elf, index);
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
        strcmp(elf_symbol_name(elf, symbol), name) != 0)
        return false;
    if (!version)
        return !(version_word(elf, index) & VERSION_HIDDEN);
    const char *has = elf_symbol_version(elf, index);
    return !has || strcmp(has, version) == 0;
}

static size_t find_gnu(const struct elf *elf, const char *name, const char *version) {
    uint32_t hash = gnu_hash_of(name);
    size_t index = 0;
    do
        index = gnu_hash_next(elf->tables[ELF_GNU_HASH].data, hash, index);
    while (index && !matches(elf, index, name, version));
    return index;
}

static size_t find_sysv(const struct elf *elf, const char *name, const char *version) {
    const uint32_t *head = elf->tables[ELF_SYSV_HASH].data;
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    for (uint32_t i = head[2 + hash % head[0]]; i; i = head[2 + (size_t)head[0] + i])
        if (matches(elf, i, name, version))
            return i;
    return 0;
}

const Elf64_Sym *elf_find(const struct elf *elf, const char *name, const char *version) {
    size_t index = 0;
    if (elf->tables[ELF_GNU_HASH].data)
        index = find_gnu(elf, name, version);
    else if (elf->tables[ELF_SYSV_HASH].data)
        index = find_sysv(elf, name, version);
    return index ? elf_symbol(elf, index) : NULL;
}

bool elf_imports(const struct elf *elf, const char *name) {
    for (size_t i = 1; i < elf->symbol_count; i++) {
        const Elf64_Sym *symbol = elf_symbol(elf, i);
        if (symbol->st_shndx == SHN_UNDEF && strcmp(elf_symbol_name(elf, symbol), name) == 0)
            return true;
    }
    return false;
}

const Elf64_Rela *elf_next_reference(const struct elf *elf, size_t *position) {
    const Elf64_Rela *table = elf->tables[ELF_RELA].data;
    const Elf64_Rela *plt = elf->tables[ELF_PLT_RELA].data;
    size_t count = elf->tables[ELF_RELA].size / sizeof *table;
    size_t end = count + elf->tables[ELF_PLT_RELA].size / sizeof *table;
    for (*position = *position ? *position : elf_tag(elf, DT_RELACOUNT); *position < end;) {
        size_t at = (*position)++;
        const Elf64_Rela *relocation = at < count ? &table[at] : &plt[at - count];
        if (ELF64_R_SYM(relocation->r_info))
            return relocation;
    }
    return NULL;
}

struct named_symbol {
    const Elf64_Sym *symbol;
    const char *name;
};

static struct named_symbol function_in(struct elf_table symbols, struct elf_table strings,
                                       uint64_t address) {
    const Elf64_Sym *symbol = symbols.data;
    for (size_t left = symbols.size / sizeof *symbol; left; left--, symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
            (address != symbol->st_value && address - symbol->st_value >= symbol->st_size) ||
            symbol->st_name >= strings.size)
            continue;
        const char *name = ahead(strings.data, symbol->st_name);
        if (memchr(name, 0, strings.size - symbol->st_name))
            return (struct named_symbol){symbol, name};
    }
    return (struct named_symbol){0};
}

static struct elf_table section_data(const struct elf *elf, const Elf64_Shdr *section,
                                     size_t alignment) {
    if (section->sh_offset > elf->size || section->sh_size > elf->size - section->sh_offset ||
        section->sh_offset % alignment)
        return (struct elf_table){0};
    return (struct elf_table){elf->bytes + section->sh_offset, section->sh_size};
}

static struct named_symbol function_at(const struct elf *elf, uint64_t address) {
    const Elf64_Ehdr *header = elf->header;
    bool usable = header->e_shoff && header->e_shoff % _Alignof(Elf64_Shdr) == 0 &&
                  header->e_shentsize == sizeof(Elf64_Shdr);
    const Elf64_Shdr *sections = (const void *)(elf->bytes + (usable ? header->e_shoff : 0));
    for (size_t i = 0; usable && i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            return function_in(section_data(elf, &sections[i], _Alignof(Elf64_Sym)),
                               section_data(elf, &sections[sections[i].sh_link], 1), address);
    return function_in(elf->tables[ELF_SYMBOLS], elf->tables[ELF_STRINGS], address);
}

const char *elf_function_at(const struct elf *elf, uint64_t address) {
    return function_at(elf, address).name;
}

const Elf64_Sym *elf_function_symbol_at(const struct elf *elf, uint64_t address) {
    return function_at(elf, address).symbol;
}

static uint32_t glibc_with(const char *version) {
    if (strcmp(version, "GLIBC_ABI_DT_RELR") == 0)
        return 2036;
    return starts_with(version, "GLIBC_2.")
               ? 2000 + (uint32_t)(strtoul(version + strlen("GLIBC_2."), NULL, 10) % 1000)
               : 0;
}

uint32_t elf_oldest_glibc(const struct elf *elf) {
    uint32_t oldest = 0;
    for (const Elf64_Verneed *need = NULL; (need = elf_next_need(elf, need));)
        for (const Elf64_Vernaux *each = NULL; (each = elf_next_version(need, each));) {
            uint32_t version = glibc_with(elf_string(elf, each->vna_name));
            if (version > oldest && !(each->vna_flags & VER_FLG_WEAK))
                oldest = version;
        }
    return oldest;
}
