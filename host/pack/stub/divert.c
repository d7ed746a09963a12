/* Diverts the system calls of ld.so and libc that take a path to redirect.c, with the trampolines
 * and the gate of contained contexts. A **site** is one system call instruction. Finding the sites
 * takes milliseconds, so they are kept in a cache. */
#include "arch/pages.h"
#include "arch/system_calls.h"
#include "elf/unwind_index.h"
#include "machine.h"
#include "pack/archive.h"
#include "redirect.h"
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Change this with struct site, or with the choice of sites. */
#define CACHE_VERSION "1-"

static const char *cache;
static struct gate *gate;

static void require(bool holds) {
    if (!holds)
        give_up(JOIN("cannot lead the program's paths into the pack: ", strerror(errno)));
}

static const void *read_code(const void *map, uint64_t address, size_t size) {
    return code_at(map, address, size);
}

static struct function_range function_before(const void *tables, uint64_t address) {
    return unwind_function_before(tables, address);
}

static struct sites *find_sites(const unsigned char *base) {
    const Elf64_Ehdr *header = (const void *)base;
    const Elf64_Phdr *first = (const void *)(base + header->e_phoff);
    struct code *segments = allocate(header->e_phnum * sizeof *segments);
    struct unwind_tables tables = {read_code};
    struct code_map map = {segments, 0, function_before, &tables};
    tables.file = &map;
    for (const Elf64_Phdr *each = first; each < first + header->e_phnum; each++)
        if (each->p_type == PT_GNU_EH_FRAME)
            tables.index = each->p_vaddr;
        else if (each->p_type == PT_LOAD)
            segments[map.count++] = (struct code){base + each->p_vaddr, each->p_vaddr,
                                                  each->p_filesz, each->p_flags & PF_X};
    struct sites *sites = sites_find(&map);
    errno = ENOEXEC;
    require(sites && sites->count && !sites->misfit);
    return sites;
}

/* Drops the sites whose call is known to take no path, since each page that is patched costs a copy
 * in each process. */
static void drop_needless(struct sites *sites, const unsigned char *base) {
    size_t kept = 0;
    for (size_t i = 0; i < sites->count; i++) {
        long number = site_number(base, &sites->items[i]);
        if (number < 0 || redirect_concerns(number))
            sites->items[kept++] = sites->items[i];
    }
    sites->count = kept;
}

static uint64_t hash_of(const void *bytes, size_t size) {
    struct hash hash = {0};
    uint64_t whole[2];
    hash_more(&hash, bytes, size);
    hash_finish(&hash, whole);
    return whole[0];
}

/* A file of the cache is the sites, and then their hash. */
static struct sites *recall(const char *path) {
    struct stat status;
    int file = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    uint64_t *words = size > sizeof(struct sites) && size < LARGEST_NOTE ? allocate(size) : NULL;
    bool is_whole = words && pread(file, words, size, 0) == (ssize_t)size &&
                    words[size / sizeof *words - 1] == hash_of(words, size - sizeof *words);
    close(file);
    return is_whole ? (struct sites *)words : NULL;
}

static void remember(const char *path, const struct sites *sites) {
    size_t size = sizeof *sites + sites->count * sizeof *sites->items;
    const char *partial = JOIN(path, ".", digits_of((uint64_t)getpid(), 10, 1));
    int file = openat(AT_FDCWD, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (file >= 0 && !(write_all(file, sites, size) &&
                       write_all(file, &(uint64_t){hash_of(sites, size)}, sizeof(uint64_t)) &&
                       renameat(AT_FDCWD, partial, AT_FDCWD, path) == 0))
        unlinkat(AT_FDCWD, partial, 0);
    close(file);
}

/* A module's first page has its headers and its build id, which tell it from any other. */
static const struct sites *sites_of(const unsigned char *base) {
    const char *path =
        cache ? JOIN(cache, CACHE_VERSION, digits_of(hash_of(base, SMALLEST_PAGE), 16, 16)) : NULL;
    struct sites *sites = path ? recall(path) : NULL;
    if (sites)
        return sites;
    drop_needless(sites = find_sites(base), base);
    if (path)
        remember(path, sites);
    return sites;
}

/* Maps room for the trampolines near the module, since a jump from the module must reach them. */
static unsigned char *map_near(unsigned char *base, size_t size) {
    const ptrdiff_t step = 1 << 20;
    void *room = MAP_FAILED;
    /* The gap is 0, -step, step, -2 * step and so on. */
    for (ptrdiff_t gap = 0; room == MAP_FAILED && gap < JUMP_REACH / 2;
         gap = gap < 0 ? -gap : -gap - step)
        room = mmap(base - size + gap, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    require(room != MAP_FAILED);
    return room;
}

static int guard_of(const unsigned char *base) {
    const Elf64_Ehdr *header = (const void *)base;
    const Elf64_Phdr *first = (const void *)(base + header->e_phoff);
    for (const Elf64_Phdr *each = first; each < first + header->e_phnum; each++)
        if (each->p_type == PT_GNU_PROPERTY)
            return code_guard(base + each->p_vaddr, each->p_filesz);
    return 0;
}

/* Patches the module's sites. Its pages can lose PROT_EXEC meanwhile, since none of its code has
 * run yet. */
static void divert(unsigned char *base) {
    const struct sites *sites = sites_of(base);
    size_t size = page_up(sizeof(void *) + sites->count * TRAMPOLINE_SIZE);
    unsigned char *room = map_near(base, size);
    uint64_t cell = (uint64_t)(room - base);
    struct code_writer writer = {base, cell + sizeof(void *)};
    uint64_t start = page_down(sites->items[0].start);
    uint64_t end = page_up(sites->items[sites->count - 1].end);
    *(struct gate **)(void *)room = gate;
    require(mprotect(base + start, end - start, PROT_READ | PROT_WRITE) == 0);
    for (size_t i = 0; i < sites->count; i++)
        site_divert(&writer, &sites->items[i], cell);
    require(mprotect(base + start, end - start, PROT_READ | PROT_EXEC | guard_of(base)) == 0 &&
            mprotect(room, size, PROT_READ | PROT_EXEC) == 0);
}

void divert_linker(const struct stub *stub, uintptr_t base) {
    cache = cache_for_sites(stub);
    gate = redirect_begin(stub);
    divert((unsigned char *)base);
}

void divert_libc(uintptr_t base) {
    divert((unsigned char *)base);
}
