/* Finds segments, bytes and dynamic entries in a struct elf. elf_at turns an address into bytes of
 * the file, and is the bounds check on which the rest of this folder builds. */
#include "file.h"

#include "symbols.h"

#include <string.h>

const Elf64_Phdr *elf_segment(const struct elf *elf, uint32_t type) {
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

const Elf64_Phdr *elf_segment_holding(const struct elf *elf, uint64_t address, uint64_t size) {
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *load = &elf->segments[i];
        if (load->p_type == PT_LOAD && address >= load->p_vaddr &&
            end_of(address - load->p_vaddr, size) <= load->p_memsz)
            return load;
    }
    return NULL;
}

bool elf_is_code(const struct elf *elf, uint64_t address) {
    const Elf64_Phdr *load = elf_segment_holding(elf, address, 1);
    return load && (load->p_flags & PF_X) && address - load->p_vaddr < load->p_filesz;
}

const void *elf_at(const struct elf *elf, uint64_t address, uint64_t size, size_t alignment) {
    const Elf64_Phdr *load = elf_segment_holding(elf, address, size ? size : 1);
    if (!load || !(load->p_flags & PF_R) || address % alignment ||
        address - load->p_vaddr + size > load->p_filesz || !load->p_filesz)
        return NULL;
    return elf->bytes + load->p_offset + (address - load->p_vaddr);
}

/* If a tag occurs twice, the last entry counts, as it does for glibc. */
static const Elf64_Dyn *find_tag(const struct elf *elf, int64_t tag) {
    for (size_t i = elf->dynamic_count; i--;)
        if (elf->dynamic[i].d_tag == tag)
            return &elf->dynamic[i];
    return NULL;
}

bool elf_has_tag(const struct elf *elf, int64_t tag) {
    return find_tag(elf, tag) != NULL;
}

uint64_t elf_tag(const struct elf *elf, int64_t tag) {
    const Elf64_Dyn *entry = find_tag(elf, tag);
    return entry ? entry->d_un.d_val : 0;
}

const char *elf_needed(const struct elf *elf, size_t index) {
    for (size_t i = 0; i < elf->dynamic_count; i++)
        if (elf->dynamic[i].d_tag == DT_NEEDED && index-- == 0)
            return elf_string(elf, elf->dynamic[i].d_un.d_val);
    return NULL;
}

size_t elf_needed_index(const struct elf *elf, const char *name) {
    size_t index = 0;
    for (size_t i = 0; i < elf->dynamic_count; i++) {
        if (elf->dynamic[i].d_tag != DT_NEEDED)
            continue;
        if (strcmp(elf_string(elf, elf->dynamic[i].d_un.d_val), name) == 0)
            break;
        index++;
    }
    return index;
}
