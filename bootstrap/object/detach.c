/* After dlopen has mapped a module, this copies each segment to anonymous memory, and moves the
 * copy over the original with mremap. */
#include "detach.h"

#include "arch/pages.h"
#include "base/lock.h"
#include "base/tools.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/libraries.h"
#include "glibc/relro.h"
#include "machine.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

/* Writing to each page to make it private would not do: truncating a file discards the private
 * copies of its pages too. */
static void replace_with_copy(uintptr_t start, uintptr_t end, int protection) {
    size_t size = end - start;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return;
    /* A sanitizer's memcpy would object to the gaps between the module's variables. */
    copy_unchecked(copy, (const void *)start, size);
    if (mprotect(copy, size, protection) != 0 ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)start) == MAP_FAILED)
        munmap(copy, size);
}

static void detach(uintptr_t base, const struct elf *elf) {
    for (const Elf64_Phdr *load = elf->segments; load < elf->segments + elf->segment_count; load++)
        if (load->p_type == PT_LOAD && load->p_filesz && (load->p_flags & PF_R))
            replace_with_copy(base + page_down(load->p_vaddr),
                              base + page_up(load->p_vaddr + load->p_filesz),
                              PROT_READ | (load->p_flags & PF_W ? PROT_WRITE : 0) |
                                  (load->p_flags & PF_X ? PROT_EXEC : 0));
    relro_protect(base, elf->segments, elf->segment_count, PROT_READ);
}

/* A write to the module's data during the copy would be lost. So the mutex keeps other runtimes
 * from opening the module meanwhile, and a module that could have started a thread in a constructor
 * is not copied. */
void *dlopen_detached(const char *path, const struct elf *elf) {
    static pthread_mutex_t opening = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    struct link_map *map = NULL;
    mutex_lock_against_forks(&opening);
    void *handle = host_dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    bool is_fresh = !handle && (handle = host_dlopen(path, RTLD_NOW | RTLD_LOCAL));
    bool has_threads = elf_imports(elf, "pthread_create") || elf_imports(elf, "thrd_create");
    if (is_fresh && !has_threads && !running_on_valgrind() &&
        dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0)
        detach(map->l_addr, elf);
    mutex_unlock_for_forks(&opening);
    return handle;
}
