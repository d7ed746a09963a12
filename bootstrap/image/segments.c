/* Makes the tables of program headers. An image without code has two. PT_PHDR names the true one,
 * so all but the linker see that. e_phoff names the one that the linker loads by, which has fewer
 * mappings and may hide RELRO. */
#include "segments.h"

#include "arch/pages.h"
#include "code_pages.h"
#include "elf/file.h"
#include "image.h"
#include "module.h"

size_t image_segment_count(const struct elf *elf) {
    return elf->segment_count + 1 + !elf_segment(elf, PT_PHDR) + !elf_segment(elf, PT_GNU_STACK);
}

static Elf64_Phdr segment_at(uint32_t type, uint32_t flags, uint64_t at, uint64_t size) {
    return (Elf64_Phdr){type, flags, at, at, at, size, size, type == PT_LOAD ? page_size() : 8};
}

void image_true_segments(Elf64_Phdr *table, const struct elf *elf, struct extra_segment extra) {
    Elf64_Phdr own =
        segment_at(PT_PHDR, PF_R, extra.table_at, image_segment_count(elf) * sizeof *table);
    if (!elf_segment(elf, PT_PHDR))
        *table++ = own;
    for (size_t i = 0; i < elf->segment_count; i++)
        *table++ = elf->segments[i].p_type == PT_PHDR ? own : elf->segments[i];
    *table++ = segment_at(PT_LOAD, extra.has_code ? PF_R | PF_X : PF_R, extra.start,
                          extra.end - extra.start);
    /* If a file lacks PT_GNU_STACK, as tcc's do, glibc makes every stack executable or refuses the
     * file. */
    if (!elf_segment(elf, PT_GNU_STACK))
        *table = (Elf64_Phdr){.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W};
}

static bool is_mapped_over(const struct elf *elf, const Elf64_Phdr *load) {
    struct span pages = shareable_pages(elf, load);
    return pages.start < pages.end && pages.start <= load->p_vaddr;
}

static bool can_extend(const Elf64_Phdr *before, const Elf64_Phdr *load) {
    return before && !(before->p_flags & PF_W) && before->p_filesz == before->p_memsz &&
           page_up(before->p_vaddr + before->p_memsz) == page_down(load->p_vaddr);
}

/* A segment that the object's pages will replace needs no mapping of its own meanwhile, so it is
 * merged into the read-only one before it. */
void image_loading_segments(Elf64_Phdr *table, const struct image *image) {
    const struct elf *elf = module_elf(image->module);
    const Elf64_Phdr *original = elf->segments;
    Elf64_Phdr *before = NULL;
    table += !elf_segment(elf, PT_PHDR);
    for (size_t i = 0; i < elf->segment_count; i++) {
        if (table[i].p_type == PT_GNU_RELRO && image->defers)
            table[i].p_type = PT_NULL;
        if (table[i].p_type != PT_LOAD)
            continue;
        if (can_extend(before, &table[i]) && is_mapped_over(elf, &original[i])) {
            before->p_filesz = before->p_memsz =
                table[i].p_vaddr + table[i].p_memsz - before->p_vaddr;
            table[i].p_type = PT_NULL;
        } else {
            before = &table[i];
        }
    }
}
