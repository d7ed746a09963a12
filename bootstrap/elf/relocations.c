/* Checks each relocation as glibc would apply it. It must write inside a writable segment, and not
 * onto a table that the linker reads. Each entry in an array of constructors or destructors must be
 * relocated once, to a function. */
#include "relocations.h"

#include "check.h"
#include "file.h"
#include "machine.h"
#include "symbols.h"

enum {
    ARRAYS = 3, /* of constructors and destructors */
    MAX_GUARDS = ARRAYS + ELF_PARTS
};

struct range {
    uint64_t start;
    uint64_t size;
};

/* A range that no relocation may write to. If it is an array of constructors or destructors, a
 * relocation may write a function's address there. */
struct guard {
    struct range range;
    bool is_array;
    uint64_t filled;     /* how many of the array's entries have been relocated */
    uint64_t offset_sum; /* of those entries; it reveals one relocated in another's place */
};

struct checker {
    struct elf *elf;
    bool text_allowed;
    struct range free; /* the last unguarded range found; the next write is usually in it */
    struct guard guards[MAX_GUARDS];
    size_t guard_count;
};

static bool holds(struct range range, uint64_t address, uint64_t size) {
    uint64_t offset = address - range.start;
    return offset < range.size && size <= range.size - offset;
}

static bool is_writable(const struct checker *checker, const Elf64_Phdr *load) {
    return load && (checker->text_allowed || (load->p_flags & PF_W));
}

static void guard_parts(struct checker *checker) {
    struct elf_part parts[ELF_PARTS];
    for (size_t i = elf_list_parts(checker->elf, parts); i--;)
        if (is_writable(checker, elf_segment_holding(checker->elf, parts[i].address, 1)))
            checker->guards[checker->guard_count++].range =
                (struct range){parts[i].address, parts[i].size};
}

static void guard_array(struct checker *checker, int64_t tag, int64_t size_tag) {
    struct range range = {elf_tag(checker->elf, tag), elf_tag(checker->elf, size_tag) & ~7UL};
    if (range.size && checker->elf->header->e_type == ET_DYN)
        checker->guards[checker->guard_count++] = (struct guard){range, .is_array = true};
}

/* If each entry is relocated once, the offsets 0, 8, 16 and so on add up to 4 * n * (n - 1). */
static bool is_filled(const struct guard *guard) {
    uint64_t entries = guard->range.size / 8;
    return !guard->is_array ||
           (guard->filled == entries && guard->offset_sum == entries * (entries - 1) * 4);
}

enum target {
    FORBIDDEN,
    DATA,
    FUNCTION_POINTER
};

static enum target examine_target(struct checker *checker, uint64_t address, uint64_t size) {
    const Elf64_Phdr *load = elf_segment_holding(checker->elf, address, size);
    if (!is_writable(checker, load))
        return FORBIDDEN;
    enum target target = DATA;
    uint64_t start = load->p_vaddr;
    uint64_t end = load->p_vaddr + load->p_memsz;
    for (struct guard *guard = checker->guards; guard < checker->guards + checker->guard_count;
         guard++) {
        uint64_t guard_end = guard->range.start + guard->range.size;
        if (guard_end <= address) {
            start = guard_end > start ? guard_end : start;
        } else if (guard->range.start >= address + size) {
            end = guard->range.start < end ? guard->range.start : end;
        } else if (!guard->is_array || address % 8 || size != 8) {
            return FORBIDDEN;
        } else {
            guard->filled++;
            guard->offset_sum += address - guard->range.start;
            target = FUNCTION_POINTER;
        }
    }
    if (target == DATA)
        checker->free = (struct range){start, end - start};
    return target;
}

static inline enum target target_at(struct checker *checker, uint64_t address, uint64_t size) {
    return holds(checker->free, address, size) ? DATA : examine_target(checker, address, size);
}

static uint32_t type_of(const Elf64_Rela *relocation) {
    return (uint32_t)ELF64_R_TYPE(relocation->r_info);
}

static const Elf64_Sym *symbol_of(const struct elf *elf, const Elf64_Rela *relocation) {
    return elf_symbol(elf, ELF64_R_SYM(relocation->r_info));
}

static bool is_local(const Elf64_Sym *symbol) {
    return ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
           ELF64_ST_VISIBILITY(symbol->st_other) == STV_HIDDEN ||
           ELF64_ST_VISIBILITY(symbol->st_other) == STV_INTERNAL;
}

static bool is_import(const Elf64_Sym *symbol) {
    return symbol->st_shndx == SHN_UNDEF && !is_local(symbol);
}

static bool gives_function(const struct elf *elf, const Elf64_Rela *relocation) {
    uint64_t addend = (uint64_t)relocation->r_addend;
    if (type_of(relocation) == RELOCATION_RELATIVE || type_of(relocation) == RELOCATION_INDIRECT)
        return elf_is_code(elf, addend);
    const Elf64_Sym *symbol = symbol_of(elf, relocation);
    if (type_of(relocation) != RELOCATION_ADDRESS || symbol->st_shndx == SHN_ABS)
        return false;
    return is_import(symbol) ? !addend : elf_is_code(elf, symbol->st_value + addend);
}

static inline bool may_write(struct checker *checker, const Elf64_Rela *relocation, uint64_t size) {
    enum target target = target_at(checker, relocation->r_offset, size);
    return target == DATA ||
           (target == FUNCTION_POINTER && gives_function(checker->elf, relocation));
}

/* A module that refers to its own thread-local data must have a TLS segment. glibc divides by that
 * segment's alignment, whether there is one or not. */
static bool is_thread_local(const struct elf *elf, const Elf64_Sym *symbol) {
    return (is_local(symbol) || ELF64_ST_TYPE(symbol->st_info) == STT_TLS) &&
           (is_import(symbol) || elf->tls_size);
}

/* The symbol must lie at the place that is written. The linker may find the module's own
 * definition, and would then copy from the symbol's address. */
static bool may_copy(struct checker *checker, const Elf64_Rela *relocation) {
    const Elf64_Sym *symbol = symbol_of(checker->elf, relocation);
    checker->elf->has_copies = true;
    return symbol->st_value == relocation->r_offset && symbol->st_shndx != SHN_ABS &&
           (!symbol->st_size || may_write(checker, relocation, symbol->st_size));
}

/* A symbol may not have a version if the file has no version records. glibc then has no list of
 * versions, but still looks in it. */
static bool has_listed_version(const struct elf *elf, const Elf64_Rela *relocation) {
    const Elf64_Versym *versions = elf->tables[ELF_VERSYM].data;
    return !versions || elf->highest_version || !versions[ELF64_R_SYM(relocation->r_info)] ||
           is_local(symbol_of(elf, relocation));
}

static bool check_relocation(struct checker *checker, const Elf64_Rela *relocation) {
    struct elf *elf = checker->elf;
    const Elf64_Sym *symbol = symbol_of(elf, relocation);
    uint32_t type = type_of(relocation);
    switch (type) {
    case RELOCATION_NONE:
        return true;
    case RELOCATION_COPY:
        return may_copy(checker, relocation);
    case RELOCATION_INDIRECT:
        elf->linker_needs_code = true;
        return gives_function(elf, relocation) && may_write(checker, relocation, 8);
    case RELOCATION_TLS_OFFSET:
    case RELOCATION_TLS_MODULE:
    case RELOCATION_TLS_DESCRIPTOR:
        elf->imports_tls |= is_import(symbol);
        elf->static_tls |= type == RELOCATION_TLS_OFFSET;
        elf->tls_descriptors |= type == RELOCATION_TLS_DESCRIPTOR;
        return is_thread_local(elf, symbol) &&
               may_write(checker, relocation, relocation_width(type));
    default: /* glibc reads a symbol's size even if it has found no such symbol */
        return !(relocation_takes_size(type) && ELF64_ST_BIND(symbol->st_info) == STB_WEAK) &&
               may_write(checker, relocation, relocation_width(type));
    }
}

static size_t count_of(const struct elf *elf, enum elf_table_kind kind) {
    return elf->tables[kind].size / sizeof(Elf64_Rela);
}

/* glibc takes the first `relative` entries to be RELOCATION_RELATIVE, and asserts it. Their
 * symbols are not counted, so they must name none. */
static bool check_table(struct checker *checker, enum elf_table_kind kind, uint64_t relative) {
    const Elf64_Rela *table = checker->elf->tables[kind].data;
    size_t count = count_of(checker->elf, kind);
    if (relative > count)
        return false;
    for (size_t i = 0; i < relative; i++)
        if (table[i].r_info != RELOCATION_RELATIVE || !may_write(checker, &table[i], 8))
            return false;
    for (size_t i = relative; i < count; i++)
        if (!has_listed_version(checker->elf, &table[i]) || !check_relocation(checker, &table[i]))
            return false;
    return true;
}

static bool check_packed_word(struct checker *checker, uint64_t address) {
    enum target target = target_at(checker, address, 8);
    const uint64_t *word = target == FUNCTION_POINTER ? elf_at(checker->elf, address, 8, 8) : NULL;
    return target == DATA || (word && elf_is_code(checker->elf, *word));
}

/* An even word is an address; an odd one is a bitmap of the 63 words that follow it. */
static bool check_packed(struct checker *checker) {
    const struct elf_table *table = &checker->elf->tables[ELF_RELR];
    const uint64_t *words = table->data;
    uint64_t next = 0;
    for (size_t i = 0; i < table->size / sizeof *words; i++) {
        bool bitmap = words[i] & 1;
        uint64_t bits = bitmap ? words[i] >> 1 : 1;
        uint64_t first = bitmap ? next : words[i];
        if (bitmap && i == 0)
            return false;
        for (uint64_t address = first; bits; bits >>= 1, address += 8)
            if ((bits & 1) && !check_packed_word(checker, address))
                return false;
        next = first + (bitmap ? 63 * 8 : 8);
    }
    return true;
}

/* For lazy binding glibc fills in the second and third words of the GOT. */
static bool check_lazy_binding(struct checker *checker) {
    const struct elf *elf = checker->elf;
    return !elf_has_tag(elf, DT_JMPREL) || elf_has_tag(elf, DT_BIND_NOW) ||
           (elf_tag(elf, DT_FLAGS) & DF_BIND_NOW) || (elf_tag(elf, DT_FLAGS_1) & DF_1_NOW) ||
           (elf_has_tag(elf, DT_PLTGOT) &&
            target_at(checker, elf_tag(elf, DT_PLTGOT) + 8, 16) == DATA);
}

void elf_count_relocated_symbols(struct elf *elf) {
    for (enum elf_table_kind kind = ELF_RELA; kind <= ELF_PLT_RELA; kind++) {
        const Elf64_Rela *table = elf->tables[kind].data;
        for (size_t i = kind == ELF_RELA ? elf_tag(elf, DT_RELACOUNT) : 0; i < count_of(elf, kind);
             i++)
            if (ELF64_R_SYM(table[i].r_info) >= elf->symbol_count)
                elf->symbol_count = ELF64_R_SYM(table[i].r_info) + 1;
    }
}

const char *elf_check_relocations(struct elf *elf) {
    bool text = elf_has_tag(elf, DT_TEXTREL) || (elf_tag(elf, DT_FLAGS) & DF_TEXTREL);
    struct checker checker = {.elf = elf, .text_allowed = text};
    elf->linker_needs_code |= elf->text_relocations = text;
    guard_parts(&checker);
    guard_array(&checker, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ);
    guard_array(&checker, DT_INIT_ARRAY, DT_INIT_ARRAYSZ);
    guard_array(&checker, DT_FINI_ARRAY, DT_FINI_ARRAYSZ);
    if (!check_table(&checker, ELF_RELA, elf_tag(elf, DT_RELACOUNT)) ||
        !check_table(&checker, ELF_PLT_RELA, 0) || !check_packed(&checker) ||
        !check_lazy_binding(&checker))
        return "a relocation";
    for (size_t i = 0; i < checker.guard_count; i++)
        if (!is_filled(&checker.guards[i]))
            return "the constructors or destructors";
    return NULL;
}
