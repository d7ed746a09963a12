/* Asks /proc/thread-self/pagemap: with the PAGEMAP_SCAN ioctl where the kernel has that, and
 * otherwise by reading a word for each page. */
#include "private_pages.h"

#include "arch/pages.h"
#include "base/kept_file.h"
#include "base/macros.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* PAGEMAP_SCAN came with Linux 6.7, and older headers lack it. It passes over empty page tables,
 * where reading the map has to give a word for every page. */
struct scan {
    uint64_t size, flags, start, end, walk_end, runs, run_count, most_pages;
    uint64_t inverted, all_of, any_of, reported;
};

struct run {
    uint64_t start, end, categories;
};

enum {
    IS_FILE = 1 << 2,
    IS_PRESENT = 1 << 3,
    IS_SWAPPED = 1 << 4
};

void page_map_close(struct page_map *map) {
    if (map->process)
        kept_file_close(&map->file);
    map->process = 0;
}

bool page_map_open(struct page_map *map) {
    if (map->process == getpid() && kept_file_is_open(&map->file))
        return true;
    page_map_close(map);
    map->file = (struct kept_file){open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC)};
    map->process = getpid();
    if (map->file.number >= 0 && !kept_file_identify(&map->file))
        kept_file_close(&map->file);
    return map->file.number >= 0;
}

/* This and visit_by_reading give the address up to which they have visited. */
static uintptr_t visit_by_scan(struct page_map *map, uintptr_t start, uintptr_t end,
                               page_visitor *visit, void *user) {
    struct run runs[96]; /* the kernel allocates and clears as many, each time */
    while (start < end && !map->cannot_scan) {
        struct scan scan = {sizeof scan,
                            .start = start,
                            .end = end,
                            .runs = (uintptr_t)runs,
                            .run_count = COUNT(runs),
                            .inverted = IS_FILE,
                            .all_of = IS_FILE,
                            .any_of = IS_PRESENT | IS_SWAPPED};
        int count = ioctl(map->file.number, _IOWR('f', 16, struct scan), &scan);
        map->cannot_scan = count < 0;
        for (int i = 0; i < count; i++)
            visit(runs[i].start, runs[i].end, user);
        start = count < 0 ? start : scan.walk_end;
    }
    return start;
}

/* A written page that has been swapped out is not present. */
static bool is_private(uint64_t word) {
    const uint64_t present_or_swapped = 3ULL << 62;
    const uint64_t of_a_file = 1ULL << 61;
    return (word & present_or_swapped) && !(word & of_a_file);
}

static uintptr_t visit_by_reading(const struct page_map *map, uintptr_t start, uintptr_t end,
                                  page_visitor *visit, void *user) {
    uint64_t words[512];
    for (size_t count; start < end; start += count * page_size()) {
        count =
            (end - start) / page_size() < COUNT(words) ? (end - start) / page_size() : COUNT(words);
        if (pread(map->file.number, words, count * sizeof *words,
                  (off_t)(start / page_size() * sizeof *words)) != (ssize_t)(count * sizeof *words))
            break;
        for (size_t first = 0, after = 0; first < count; first = after + 1) {
            for (after = first; after < count && is_private(words[after]);)
                after++;
            if (after > first)
                visit(start + first * page_size(), start + after * page_size(), user);
        }
    }
    return start;
}

void private_pages_visit(struct page_map *map, uintptr_t start, uintptr_t end, page_visitor *visit,
                         void *user) {
    if (map->file.number >= 0)
        start =
            visit_by_reading(map, visit_by_scan(map, start, end, visit, user), end, visit, user);
    if (start < end)
        visit(start, end, user);
}
