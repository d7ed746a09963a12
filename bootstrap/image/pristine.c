/* Keeps a copy of the initialized part of each writable segment, outside RELRO. A restore copies
 * that back and zeroes the rest of the segment. */
#include "pristine.h"

#include "arch/pages.h"
#include "elf/file.h"
#include "hook.h"
#include "image.h"
#include "module.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* From this size on, having the kernel drop pages beats zeroing them. */
enum {
    DROP_FROM = 64 << 10
};

/* The part of a writable segment that stays writable: data from the file, then zeros. */
struct writable {
    uint64_t start;
    uint64_t data_end;
    uint64_t end;
};

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high) {
    if (value < low)
        return low;
    return value > high ? high : value;
}

static struct writable writable_part(const struct elf *elf, const Elf64_Phdr *load) {
    if (load->p_type != PT_LOAD || !(load->p_flags & PF_W))
        return (struct writable){0};
    struct writable part = {load->p_vaddr, 0, load->p_vaddr + load->p_memsz};
    const Elf64_Phdr *relro = elf_segment(elf, PT_GNU_RELRO);
    if (relro && relro->p_vaddr < part.end)
        part.start = clamp(page_down(relro->p_vaddr + relro->p_memsz), part.start, part.end);
    part.data_end = clamp(load->p_vaddr + load->p_filesz, part.start, part.end);
    return part;
}

/* Other threads' copies of thread-local data are out of reach, copy relocations and IFUNC resolvers
 * write beyond the file's data, and code that changes page protections can write anywhere. RELRO
 * must also begin its segment, since writable_part leaves out all that lies before its end. */
bool module_is_restorable(const struct module *module) {
    const struct elf *elf = module_elf(module);
    const Elf64_Phdr *relro = elf_segment(elf, PT_GNU_RELRO);
    const Elf64_Phdr *under = relro ? elf_segment_holding(elf, relro->p_vaddr, 1) : NULL;
    bool relro_leads = !under || page_down(relro->p_vaddr) <= under->p_vaddr;
    return relro_leads && !elf->tls_size && !elf->has_copies && !elf->linker_needs_code &&
           !(module->image->traits & TRAIT_PROTECTS_MEMORY);
}

bool module_save_pristine(struct module *module) {
    const struct elf *elf = module_elf(module);
    size_t size = 1;
    for (size_t i = 0; i < elf->segment_count; i++) {
        struct writable part = writable_part(elf, &elf->segments[i]);
        size += part.data_end - part.start;
    }
    free(module->pristine);
    char *at = module->pristine = malloc(size);
    for (size_t i = 0; at && i < elf->segment_count; i++) {
        struct writable part = writable_part(elf, &elf->segments[i]);
        at = mempcpy(at, (void *)(module->base + part.start), part.data_end - part.start);
    }
    return at != NULL;
}

/* Whole pages past the file's data are anonymous, so they come back as zeros. */
static void zero(uintptr_t start, uintptr_t end) {
    uintptr_t whole = page_up(start);
    if (end - start >= DROP_FROM && madvise((void *)whole, end - whole, MADV_DONTNEED) == 0)
        end = whole;
    memset((void *)start, 0, end - start);
}

void module_restore_pristine(const struct module *module) {
    const struct elf *elf = module_elf(module);
    const char *at = module->pristine;
    for (size_t i = 0; i < elf->segment_count; i++) {
        struct writable part = writable_part(elf, &elf->segments[i]);
        if (part.start == part.end)
            continue;
        memcpy((void *)(module->base + part.start), at, part.data_end - part.start);
        at += part.data_end - part.start;
        zero(module->base + part.data_end, module->base + part.end);
    }
}
