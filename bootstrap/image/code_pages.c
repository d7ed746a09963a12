/* An image leaves out the read-only pages that linking does not touch, and the object's own pages
 * are mapped over the gaps afterwards. An image that will not be linked again has holes punched
 * into its file where the instance no longer reads it. */
#include "code_pages.h"

#include "arch/pages.h"
#include "elf/file.h"
#include "image.h"
#include "machine.h"
#include "module.h"

#include <fcntl.h>
#include <linux/mman.h>
#include <sys/mman.h>

/* Moves the start of `pages` past a range of the file, if that lies in the segment. */
static void skip(struct span *pages, const Elf64_Phdr *load, uint64_t offset, uint64_t size) {
    if (!size || offset + size <= load->p_offset || offset >= load->p_offset + load->p_filesz)
        return;
    uint64_t after = page_up(offset + size - load->p_offset + load->p_vaddr);
    pages->start = after > pages->start ? after : pages->start;
}

static void skip_linker_data(struct span *pages, const struct elf *elf, const Elf64_Phdr *load) {
    skip(pages, load, 0, sizeof *elf->header);
    skip(pages, load, elf->header->e_phoff, elf->segment_count * sizeof *load);
    for (size_t i = 0; i < ELF_TABLE_KINDS; i++)
        if (elf->tables[i].data)
            skip(pages, load, elf_offset_of(elf, elf->tables[i].data), elf->tables[i].size);
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *other = &elf->segments[i];
        if (other->p_type == PT_DYNAMIC || other->p_type == PT_TLS ||
            other->p_type == PT_GNU_PROPERTY)
            skip(pages, load, other->p_offset, other->p_filesz);
    }
}

static bool has_neighbour_in(const struct elf *elf, const Elf64_Phdr *load, struct span pages) {
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *other = &elf->segments[i];
        if (other != load && other->p_type == PT_LOAD && other->p_vaddr < pages.end &&
            other->p_vaddr + other->p_memsz > pages.start)
            return true;
    }
    return false;
}

static bool is_read_only(const Elf64_Phdr *load) {
    return load->p_type == PT_LOAD && !(load->p_flags & PF_W) && load->p_filesz == load->p_memsz;
}

static struct span pages_of(const Elf64_Phdr *load) {
    return (struct span){page_down(load->p_vaddr), page_up(load->p_vaddr + load->p_filesz)};
}

struct span shareable_pages(const struct elf *elf, const Elf64_Phdr *load) {
    struct span none = {load->p_vaddr, load->p_vaddr};
    if (!is_read_only(load))
        return none;
    struct span pages = pages_of(load);
    skip_linker_data(&pages, elf, load);
    return pages.start >= pages.end || has_neighbour_in(elf, load, pages) ? none : pages;
}

int code_protection(const struct elf *elf) {
    const Elf64_Phdr *note = elf_segment(elf, PT_GNU_PROPERTY);
    const void *properties = note ? elf_at(elf, note->p_vaddr, note->p_filesz, 4) : NULL;
    return PROT_READ | PROT_EXEC | (properties ? code_guard(properties, note->p_filesz) : 0);
}

static bool map_from_object(const struct module *module, const Elf64_Phdr *load,
                            struct span pages) {
    int protection = load->p_flags & PF_X ? code_protection(module_elf(module)) : PROT_READ;
    return mmap((void *)(module->base + pages.start), pages.end - pages.start, protection,
                MAP_PRIVATE | MAP_FIXED, module->object->source.number,
                (off_t)(pages.start - load->p_vaddr + load->p_offset)) != MAP_FAILED;
}

bool module_map_code(const struct module *module) {
    const struct elf *elf = module_elf(module);
    for (size_t i = 0; i < elf->segment_count; i++) {
        struct span pages = shareable_pages(elf, &elf->segments[i]);
        if (pages.start < pages.end && !map_from_object(module, &elf->segments[i], pages))
            return false;
    }
    return true;
}

/* Punches a hole into the image's file. It frees only whole pages, since the rest of a page may
 * belong to another segment. */
static void free_pages(const struct image *image, uint64_t offset, uint64_t size) {
    struct span pages = {page_up(offset), page_down(offset + size)};
    if (pages.start < pages.end)
        fallocate(image->file.number, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)pages.start, (off_t)(pages.end - pages.start));
}

static void drop_relocations(const struct image *image) {
    const struct elf *elf = module_elf(image->module);
    for (size_t kind = ELF_RELA; kind <= ELF_RELR; kind++)
        if (elf->tables[kind].data)
            free_pages(image, elf_offset_of(elf, elf->tables[kind].data), elf->tables[kind].size);
}

/* The read-only segment that has the symbol table, unless glibc still needs the image's version
 * of anything in it. */
static const Elf64_Phdr *replaceable_tables(const struct image *image) {
    const struct elf *elf = module_elf(image->module);
    const Elf64_Phdr *load = elf_segment_holding(elf, elf_tag(elf, DT_SYMTAB), 1);
    if (image->own_symbols || !is_read_only(load) || has_neighbour_in(elf, load, pages_of(load)) ||
        load == elf_segment_holding(elf, elf_segment(elf, PT_DYNAMIC)->p_vaddr, 1))
        return NULL;
    return load;
}

static void drop_tables(const struct image *image) {
    const Elf64_Phdr *load = replaceable_tables(image);
    if (load && map_from_object(image->module, load, pages_of(load)))
        free_pages(image, load->p_offset, load->p_filesz);
    else
        drop_relocations(image);
}

static bool comes_last_in_file(const struct elf *elf, const Elf64_Phdr *load, uint64_t offset) {
    for (const Elf64_Phdr *other = elf->segments; other < elf->segments + elf->segment_count;
         other++)
        if (other != load && other->p_type == PT_LOAD && other->p_offset + other->p_filesz > offset)
            return false;
    return true;
}

/* Frees the file's pages of writable data. MADV_POPULATE_WRITE first gives the instance its own
 * copy of each, which a hole in the file no longer reaches. */
static void drop_data(const struct image *image, const Elf64_Phdr *load) {
    const struct elf *elf = module_elf(image->module);
    const Elf64_Phdr *relro = elf_segment(elf, PT_GNU_RELRO);
    uint64_t protected_end = relro ? relro->p_vaddr + relro->p_memsz : 0;
    uint64_t start = page_up(protected_end > load->p_vaddr ? protected_end : load->p_vaddr);
    uint64_t end = pages_of(load).end;
    uint64_t offset = start - load->p_vaddr + load->p_offset;
    if (start < end && comes_last_in_file(elf, load, offset) &&
        madvise((void *)(image->module->base + start), end - start, MADV_POPULATE_WRITE) == 0)
        free_pages(image, offset, end - start);
}

void image_shrink(const struct image *image) {
    const struct elf *elf = module_elf(image->module);
    if (image->without_code)
        drop_tables(image);
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].p_type == PT_LOAD && (elf->segments[i].p_flags & PF_W))
            drop_data(image, &elf->segments[i]);
}
