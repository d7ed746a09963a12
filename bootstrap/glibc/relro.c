/* Calls mprotect on the PT_GNU_RELRO segment. It rounds both ends down, as glibc does, so a last
 * page that the segment shares with other data is left alone. */
#include "relro.h"

#include "arch/pages.h"

#include <sys/mman.h>

bool relro_protect(uintptr_t base, const Elf64_Phdr *segments, size_t count, int access) {
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = page_down(base + segments[i].p_vaddr);
        uintptr_t end = page_down(base + segments[i].p_vaddr + segments[i].p_memsz);
        if (segments[i].p_type == PT_GNU_RELRO)
            return start == end || mprotect((void *)start, end - start, access) == 0;
    }
    return true;
}
