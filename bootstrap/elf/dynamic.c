/* Locates each table that the dynamic section names, works out its size and checks that it lies in
 * the file. It checks the hash tables itself, and leaves the other contents to check.c and
 * relocations.c. */
#include "dynamic.h"

#include "check.h"
#include "file.h"
#include "relocations.h"
#include "symbols.h"

#ifndef DT_RELR
#define DT_RELRSZ 35
#define DT_RELR 36
#define DT_RELRENT 37
#endif

enum {
    MAX_DYNAMIC = 4 * ELF_MAX_NEEDED
};

static bool locate(struct elf *elf, enum elf_table_kind kind, int64_t tag, uint64_t size,
                   size_t alignment) {
    if (!elf_has_tag(elf, tag) || !size)
        return true;
    elf->tables[kind] = (struct elf_table){elf_at(elf, elf_tag(elf, tag), size, alignment), size};
    return elf->tables[kind].data != NULL;
}

static const char *read_entries(struct elf *elf) {
    const Elf64_Phdr *segment = elf_segment(elf, PT_DYNAMIC);
    const Elf64_Dyn *entries = segment ? elf_at(elf, segment->p_vaddr, segment->p_filesz, 8) : NULL;
    if (!entries)
        return "no dynamic section (is it a file of debugging data?)";
    /* glibc writes to the section unless its program header says that it cannot. */
    if (segment->p_flags & PF_W & ~elf_segment_holding(elf, segment->p_vaddr, 1)->p_flags)
        return "the dynamic section is not writable";
    for (size_t i = 0; i < segment->p_filesz / sizeof *entries && i < MAX_DYNAMIC; i++)
        if (entries[i].d_tag == DT_NULL) {
            elf->dynamic = entries;
            elf->dynamic_count = i;
            return NULL;
        }
    return "the dynamic section has no end";
}

static const char *read_names(struct elf *elf) {
    const struct elf_table *strings = &elf->tables[ELF_STRINGS];
    if (!locate(elf, ELF_STRINGS, DT_STRTAB, elf_tag(elf, DT_STRSZ), 1) || !strings->data ||
        ((const char *)strings->data)[strings->size - 1])
        return "the string table";
    for (size_t i = 0; i < elf->dynamic_count; i++) {
        int64_t tag = elf->dynamic[i].d_tag;
        if (tag != DT_NEEDED && tag != DT_SONAME && tag != DT_RPATH && tag != DT_RUNPATH)
            continue;
        const char *name = elf_string(elf, elf->dynamic[i].d_un.d_val);
        if (!name || (tag == DT_NEEDED && !*name))
            return "a name in the dynamic section";
        elf->needed_count += tag == DT_NEEDED;
        elf->soname = tag == DT_SONAME ? name : elf->soname;
        elf->rpath = tag == DT_RPATH ? name : elf->rpath;
        elf->runpath = tag == DT_RUNPATH ? name : elf->runpath;
    }
    return elf->needed_count > ELF_MAX_NEEDED ? "over the limit of 4096 dependencies" : NULL;
}

/* A GNU hash table does not state its size: it ends with the chain of the highest bucket. `head`
 * has the fields of struct gnu_hash in gnu_hash.c. */
static bool read_gnu_hash(struct elf *elf) {
    uint64_t address = elf_tag(elf, DT_GNU_HASH);
    const uint32_t *head = elf_at(elf, address, 16, 8);
    if (!head || !head[0] || !head[2] || (head[2] & (head[2] - 1)) || head[3] > 31)
        return false;
    uint64_t size = 16 + (uint64_t)head[2] * 8 + (uint64_t)head[0] * 4;
    if (!elf_at(elf, address, size, 8))
        return false;
    const uint32_t *buckets = head + 4 + (size_t)head[2] * 2;
    uint64_t last = 0;
    for (uint32_t i = 0; i < head[0]; i++) {
        if (buckets[i] && buckets[i] < head[1])
            return false;
        last = buckets[i] > last ? buckets[i] : last;
    }
    elf->symbol_count = head[1];
    for (bool ended = !last; !ended; elf->symbol_count = ++last) {
        const uint32_t *word = elf_at(elf, address + size + (last - head[1]) * 4, 4, 4);
        if (!word)
            return false;
        ended = *word & 1;
    }
    return locate(elf, ELF_GNU_HASH, DT_GNU_HASH, size + (elf->symbol_count - head[1]) * 4, 8);
}

static bool read_sysv_hash(struct elf *elf) {
    const uint32_t *head = elf_at(elf, elf_tag(elf, DT_HASH), 8, 4);
    if (!head || !head[0] ||
        !locate(elf, ELF_SYSV_HASH, DT_HASH, (2 + (uint64_t)head[0] + head[1]) * 4, 4))
        return false;
    /* Each symbol is in one chain, so more steps than symbols means a loop. */
    const uint32_t *chains = head + 2 + head[0];
    uint64_t steps = 0;
    for (uint32_t bucket = 0; bucket < head[0]; bucket++)
        for (uint32_t i = head[2 + bucket]; i; i = chains[i])
            if (i >= head[1] || ++steps > head[1])
                return false;
    elf->symbol_count = head[1];
    return true;
}

static bool read_hash(struct elf *elf) {
    if (elf_has_tag(elf, DT_GNU_HASH))
        return read_gnu_hash(elf);
    return !elf_has_tag(elf, DT_HASH) || read_sysv_hash(elf);
}

/* Some linkers include the PLT's relocations in DT_RELASZ. glibc sees that when both tables end at
 * the same address, and so does this, which then takes them out of the first table. */
static bool separate_relocations(struct elf *elf) {
    struct elf_table *all = &elf->tables[ELF_RELA];
    size_t plt_size = elf->tables[ELF_PLT_RELA].size;
    if (!all->data || elf_tag(elf, DT_RELA) + all->size != elf_tag(elf, DT_JMPREL) + plt_size)
        return true;
    if (plt_size > all->size)
        return false;
    all->size -= plt_size;
    all->data = all->size ? all->data : NULL;
    return true;
}

/* glibc asserts that these entries are present and consistent, and an assertion that fails ends the
 * process. */
static bool locate_relocations(struct elf *elf) {
    if ((elf_has_tag(elf, DT_RELA) &&
         (elf_tag(elf, DT_RELAENT) != sizeof(Elf64_Rela) || !elf_has_tag(elf, DT_RELASZ))) ||
        (elf_has_tag(elf, DT_RELR) &&
         (elf_tag(elf, DT_RELRENT) != 8 || !elf_has_tag(elf, DT_RELRSZ))) ||
        (elf_has_tag(elf, DT_PLTREL) &&
         (elf_tag(elf, DT_PLTREL) != DT_RELA || !elf_has_tag(elf, DT_JMPREL) ||
          !elf_has_tag(elf, DT_PLTRELSZ))) ||
        (elf_tag(elf, DT_RELASZ) && !elf_tag(elf, DT_RELA)) ||
        (elf_tag(elf, DT_RELRSZ) && !elf_has_tag(elf, DT_RELR)) ||
        (elf_tag(elf, DT_PLTRELSZ) && !elf_has_tag(elf, DT_PLTREL)) ||
        elf_tag(elf, DT_RELASZ) % sizeof(Elf64_Rela) ||
        elf_tag(elf, DT_PLTRELSZ) % sizeof(Elf64_Rela) || elf_tag(elf, DT_RELRSZ) % 8)
        return false;
    return locate(elf, ELF_RELA, DT_RELA, elf_tag(elf, DT_RELASZ), 8) &&
           locate(elf, ELF_PLT_RELA, DT_JMPREL, elf_tag(elf, DT_PLTRELSZ), 8) &&
           locate(elf, ELF_RELR, DT_RELR, elf_tag(elf, DT_RELRSZ), 8) && separate_relocations(elf);
}

static bool locate_symbols(struct elf *elf) {
    size_t count = elf->symbol_count = elf->symbol_count ? elf->symbol_count : 1;
    return locate(elf, ELF_SYMBOLS, DT_SYMTAB, count * sizeof(Elf64_Sym), 8) &&
           elf->tables[ELF_SYMBOLS].data &&
           locate(elf, ELF_VERSYM, DT_VERSYM, count * sizeof(Elf64_Versym), 2);
}

static bool is_code(const struct elf *elf, int64_t tag) {
    return !elf_tag(elf, tag) || elf_is_code(elf, elf_tag(elf, tag));
}

static bool is_array(const struct elf *elf, int64_t tag, int64_t size_tag) {
    uint64_t size = elf_tag(elf, size_tag);
    return !size || (elf_has_tag(elf, tag) && elf_at(elf, elf_tag(elf, tag), size, 8));
}

static bool has_sound_initializers(const struct elf *elf) {
    return is_code(elf, DT_INIT) && is_code(elf, DT_FINI) &&
           is_array(elf, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ) &&
           is_array(elf, DT_INIT_ARRAY, DT_INIT_ARRAYSZ) &&
           is_array(elf, DT_FINI_ARRAY, DT_FINI_ARRAYSZ);
}

const char *elf_read_needs(struct elf *elf) {
    const char *flaw = read_entries(elf);
    flaw = flaw ? flaw : read_names(elf);
    if (!flaw && !locate(elf, ELF_VERSYM, DT_VERSYM, sizeof(Elf64_Versym), 2))
        return "the symbol table";
    return flaw ? flaw : elf_check_versions(elf);
}

const char *elf_read_dynamic(struct elf *elf) {
    const char *flaw = read_entries(elf);
    flaw = flaw ? flaw : read_names(elf);
    if (flaw)
        return flaw;
    if (!read_hash(elf))
        return "the hash table";
    if (!locate_relocations(elf))
        return "the relocation tables";
    if (!has_sound_initializers(elf))
        return "the constructors or destructors";
    elf_count_relocated_symbols(elf);
    if (!locate_symbols(elf))
        return "the symbol table";
    flaw = elf_check_versions(elf);
    flaw = flaw ? flaw : elf_check_symbols(elf);
    flaw = flaw ? flaw : elf_check_overlaps(elf);
    return flaw ? flaw : elf_check_relocations(elf);
}
