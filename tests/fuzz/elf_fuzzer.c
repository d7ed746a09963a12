/* The ELF reader: whatever it accepts can be asked anything, and is refused once cut short. */
#include "elf/headers.h"
#include "elf/outline.h"
#include "elf/symbols.h"
#include "fuzz.h"

static void check_symbol(const struct elf *elf, size_t index) {
    const char *name = elf_symbol_name(elf, elf_symbol(elf, index));
    const char *version = elf_symbol_version(elf, index);
    const Elf64_Sym *found = elf_find(elf, name, version);
    if (found) {
        require(found > elf_symbol(elf, 0) && found < elf_symbol(elf, elf->symbol_count));
        require(found->st_shndx != SHN_UNDEF && strcmp(elf_symbol_name(elf, found), name) == 0);
    }
    if (index && elf_symbol(elf, index)->st_shndx == SHN_UNDEF)
        require(elf_imports(elf, name));
}

static void check_names(const struct elf *elf) {
    for (size_t i = 0; i < elf->needed_count; i++)
        require(*elf_needed(elf, i) && elf_needed_index(elf, elf_needed(elf, i)) <= i);
    require(!elf_needed(elf, elf->needed_count));
    for (const Elf64_Verneed *need = NULL; (need = elf_next_need(elf, need));)
        for (const Elf64_Vernaux *each = NULL; (each = elf_next_version(need, each));) {
            require(elf_string(elf, need->vn_file));
            elf_defines_version(elf, elf_string(elf, each->vna_name));
        }
    const char *names[] = {elf->soname, elf->rpath, elf->runpath, elf->interpreter,
                           elf_function_at(elf, elf->header->e_entry)};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        require(!names[i] || elf_offset_of(elf, names[i]) + strlen(names[i]) < elf->size);
}

static void check_truncation(const struct elf *elf) {
    struct elf cut;
    char reason[ELF_REASON_SIZE];
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].p_filesz)
            require(elf_read(&cut, elf->bytes,
                             elf->segments[i].p_offset + elf->segments[i].p_filesz - 1,
                             reason) == ELF_DAMAGED);
}

/* An outline that can be read says what its file does. */
static void check_outline(const struct elf *elf) {
    static _Alignas(8) unsigned char bytes[LARGEST_OUTLINE];
    char reason[ELF_REASON_SIZE];
    struct elf outline;
    size_t size = elf_write_outline(elf, bytes);
    if (!size || elf_read_outline(&outline, bytes, size, reason) != ELF_USABLE)
        return;
    require(outline.needed_count == elf->needed_count && outline.tls_size == elf->tls_size &&
            outline.executable == elf->executable && elf_has_versions_of(&outline, elf) &&
            elf_has_versions_of(elf, &outline));
    for (size_t i = 0; i < elf->needed_count; i++)
        require(strcmp(elf_needed(&outline, i), elf_needed(elf, i)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct elf elf;
    char reason[ELF_REASON_SIZE] = "";
    if (elf_read(&elf, data, size, reason) != ELF_USABLE) {
        require(*reason);
        return 0;
    }
    for (size_t i = 0; i < ELF_TABLE_KINDS; i++)
        require(!elf.tables[i].data ||
                elf_offset_of(&elf, elf.tables[i].data) + elf.tables[i].size <= size);
    for (size_t i = 0; i < elf.symbol_count; i++)
        check_symbol(&elf, i);
    count_accepted();
    check_outline(&elf);
    check_names(&elf);
    check_truncation(&elf);
    return 0;
}
