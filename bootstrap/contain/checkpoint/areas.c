#include "areas.h"

#include "base/error.h"
#include "base/kept_file.h"
#include "base/memory_file.h"
#include "machine.h"
#include "private_pages.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    READ_WRITE = PROT_READ | PROT_WRITE,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
    LARGEST_COMPARED = 2 * PAGE_BYTES, /* asking the kernel takes as long */
    MOST_PATIENCE = 128,
    /* Pages that jobs have only read slow the kernel's search too, so large areas start afresh. */
    RENEWED_FROM = 1 << 20,
    RENEWED_EVERY = 1024
};

/* A page that stays private costs a comparison in every restore, and one that is given up costs a
 * fault if it is written again. So a page is given up at once the first time, and is kept for
 * longer each time that it has come back. */
struct page_history {
    uint8_t patience;
    uint8_t unchanged; /* restores in a row */
};

static const char zeros[PAGE_BYTES];

static size_t size_of(const struct area *area) {
    return area->end - area->start;
}

bool areas_add(struct areas *areas, uintptr_t start, uintptr_t end, int access,
               enum area_kind kind) {
    if (areas->count == areas->capacity) {
        struct area *items = reallocarray(areas->items, 2 * areas->count + 8, sizeof *items);
        if (!items)
            return false;
        areas->items = items;
        areas->capacity = 2 * areas->count + 8;
    }
    if (start < end)
        areas->items[areas->count++] = (struct area){start, end, access, kind};
    return true;
}

struct area *areas_from(const struct areas *areas, uintptr_t address) {
    size_t low = 0;
    for (size_t high = areas->count; low < high;)
        if (areas->items[(low + high) / 2].end <= address)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return areas->items + low;
}

static int compare_starts(const void *one, const void *other) {
    uintptr_t a = ((const struct area *)one)->start;
    uintptr_t b = ((const struct area *)other)->start;
    return (a > b) - (a < b);
}

static bool overlaps_a_copy(const struct areas *earlier, const struct area *area) {
    for (const struct area *each = earlier ? areas_from(earlier, area->start) : NULL;
         each && each < earlier->items + earlier->count && each->start < area->end; each++)
        if (each->copy)
            return true;
    return false;
}

struct copying {
    struct area *area;
    bool has_contents;
};

/* Without a copy, it only looks. */
static void copy_pages(uintptr_t start, uintptr_t end, void *user) {
    struct copying *copying = user;
    const struct area *area = copying->area;
    for (uintptr_t page = start; page < end && (area->copy || !copying->has_contents);
         page += PAGE_BYTES) {
        if (memcmp((void *)page, zeros, PAGE_BYTES) == 0)
            continue;
        copying->has_contents = true;
        if (area->copy)
            memcpy(area->copy + (page - area->start), (void *)page, PAGE_BYTES);
    }
}

static void allow_reading(const struct area *area, bool allows) {
    if (!(area->access & PROT_READ))
        mprotect((void *)area->start, size_of(area), area->access | (allows ? PROT_READ : 0));
}

/* Reading there would raise SIGBUS. The kernel can try it safely, by taking the last page for a
 * file's name, of which it reads no more than a page. */
static bool passes_end_of_file(const struct area *area) {
    allow_reading(area, true);
    bool passes = access((char *)area->end - PAGE_BYTES, F_OK) != 0 && errno == EFAULT;
    allow_reading(area, false);
    return passes;
}

/* True if it has more than zeros. */
static bool copy_area(struct areas *areas, struct area *area) {
    struct copying copying = {area};
    if (area->kind == AREA_FILE)
        return false;
    allow_reading(area, true);
    if (area->is_sparse)
        private_pages_visit(&areas->map, area->start, area->end, copy_pages, &copying);
    else
        copy_pages(area->start, area->end, &copying);
    allow_reading(area, false);
    return copying.has_contents;
}

static bool make_room_for_copies(struct areas *areas, size_t size) {
    if (areas->map.file.number >= 0 && size <= file_size_limit())
        areas->file = (struct kept_file){memory_file_create("berth-checkpoint")};
    int file = areas->file.number;
    if (file >= 0 && (!kept_file_identify(&areas->file) || ftruncate(file, (off_t)size) != 0))
        kept_file_close(&areas->file);
    file = areas->file.number;
    char *copies = mmap(NULL, size, READ_WRITE, file < 0 ? ANONYMOUS : MAP_SHARED, file, 0);
    areas->copies = copies == MAP_FAILED ? NULL : copies;
    areas->copies_size = size;
    return areas->copies != NULL;
}

berth_status areas_copy(struct areas *areas, const struct areas *earlier) {
    for (size_t i = 0; i < areas->count; i++)
        if (areas->items[i].kind == AREA_WRITTEN_FILE && passes_end_of_file(&areas->items[i]))
            return fail(BERTH_INVALID, "it has a private mapping past the end of a file");
    size_t size = PAGE_BYTES; /* so that no copy has the offset 0 */
    size_t *offsets = calloc(areas->count + 1, sizeof *offsets);
    if (!offsets)
        return fail_memory();
    if (areas->count)
        qsort(areas->items, areas->count, sizeof *areas->items, compare_starts);
    page_map_open(&areas->map);
    for (size_t i = 0; i < areas->count; i++) {
        struct area *area = &areas->items[i];
        area->is_sparse = area->kind == AREA_ANONYMOUS && !overlaps_a_copy(earlier, area);
        offsets[i] = copy_area(areas, area) ? size : 0;
        size += offsets[i] ? size_of(area) : 0;
    }
    bool has_room = make_room_for_copies(areas, size);
    for (size_t i = 0; has_room && i < areas->count; i++)
        if ((areas->items[i].copy = offsets[i] ? areas->copies + offsets[i] : NULL))
            copy_area(areas, &areas->items[i]);
    free(offsets);
    return has_room ? BERTH_OK : fail_system("cannot map %zu bytes for its copy", size);
}

/* Makes all of it as it was, and none of its pages private. */
static bool map_copy(const struct areas *areas, const struct area *area) {
    if (area->copy && !kept_file_is_open(&areas->file))
        return false;
    return mmap((void *)area->start, size_of(area), area->access,
                MAP_FIXED | (area->copy ? MAP_PRIVATE | MAP_NORESERVE : ANONYMOUS),
                area->copy ? areas->file.number : -1,
                area->copy ? area->copy - areas->copies : 0) != MAP_FAILED;
}

void areas_track(struct areas *areas) {
    for (struct area *area = areas->items; area < areas->items + areas->count; area++) {
        bool is_writable = area->access & PROT_WRITE;
        /* A job may change or shorten the file, so the first restore parts from it. */
        area->is_disturbed = area->kind == AREA_WRITTEN_FILE;
        if (area->kind >= AREA_SHARED_MEMORY || size_of(area) <= LARGEST_COMPARED ||
            areas->file.number < 0)
            continue;
        area->history =
            is_writable ? calloc(size_of(area) / PAGE_BYTES, sizeof *area->history) : NULL;
        area->is_tracked = (area->history || !is_writable) && map_copy(areas, area);
    }
}

static bool restore_page(const struct area *area, uintptr_t page) {
    const char *copy = area->copy ? area->copy + (page - area->start) : zeros;
    bool differs = memcmp((void *)page, copy, PAGE_BYTES) != 0;
    if (differs)
        memcpy((void *)page, copy, PAGE_BYTES);
    return differs;
}

static void compare_pages(const struct area *area, uintptr_t start, uintptr_t end) {
    for (uintptr_t page = start; page < end; page += PAGE_BYTES)
        restore_page(area, page);
}

static bool restore_or_give_up(const struct area *area, uintptr_t page) {
    struct page_history *history = &area->history[(page - area->start) / PAGE_BYTES];
    if (history->patience)
        history->unchanged = restore_page(area, page) ? 0 : history->unchanged + 1;
    if (history->unchanged < history->patience)
        return false;
    history->patience = !history->patience                  ? 2
                        : history->patience < MOST_PATIENCE ? history->patience * 4
                                                            : MOST_PATIENCE;
    history->unchanged = 0;
    return true;
}

/* Locked pages cannot be given up. */
static void restore_private_pages(uintptr_t start, uintptr_t end, void *area) {
    for (uintptr_t first = start, after = start; first < end; first = after + PAGE_BYTES) {
        for (after = first; after < end && restore_or_give_up(area, after);)
            after += PAGE_BYTES;
        if (after > first && madvise((void *)first, after - first, MADV_DONTNEED) != 0)
            compare_pages(area, first, after);
    }
}

static bool restore_disturbed(const struct areas *areas, struct area *area) {
    void *start = (void *)area->start;
    if (area->kind == AREA_FILE)
        return madvise(start, size_of(area), MADV_DONTNEED) == 0 &&
               mprotect(start, size_of(area), area->access) == 0;
    if (area->is_tracked && (area->is_tracked = map_copy(areas, area)))
        return true;
    if (area->kind == AREA_SHARED_MEMORY
            ? mprotect(start, size_of(area), READ_WRITE) != 0
            : mmap(start, size_of(area), READ_WRITE, MAP_FIXED | ANONYMOUS, -1, 0) == MAP_FAILED)
        return false;
    if (area->copy || area->kind == AREA_SHARED_MEMORY)
        compare_pages(area, area->start, area->end);
    return mprotect(start, size_of(area), area->access) == 0;
}

static void restore_written(struct areas *areas, struct area *area) {
    if (!area->is_tracked)
        compare_pages(area, area->start, area->end);
    else if (areas->restores % RENEWED_EVERY || size_of(area) < RENEWED_FROM ||
             !map_copy(areas, area))
        private_pages_visit(&areas->map, area->start, area->end, restore_private_pages, area);
}

/* The direction alternates, so each time begins with what the processor's cache still has. */
berth_status areas_restore(struct areas *areas) {
    areas->restores++;
    if (areas->file.number >= 0)
        page_map_open(&areas->map);
    for (size_t i = 0; i < areas->count; i++) {
        struct area *area = &areas->items[areas->restores % 2 ? i : areas->count - 1 - i];
        if (area->is_disturbed && !restore_disturbed(areas, area))
            return fail_system("cannot map its memory again");
        if (!area->is_disturbed && area->kind != AREA_FILE && (area->access & PROT_WRITE))
            restore_written(areas, area);
        area->is_disturbed = false;
    }
    return BERTH_OK;
}

void areas_free(struct areas *areas) {
    for (size_t i = 0; i < areas->count; i++)
        free(areas->items[i].history);
    free(areas->items);
    if (areas->copies)
        munmap(areas->copies, areas->copies_size);
    kept_file_close(&areas->file);
    kept_file_close(&areas->map.file);
}
