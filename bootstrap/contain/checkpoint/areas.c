/* The usual work of a restore. It asks the kernel for the pages that have become private, and
 * either copies the saved bytes back or gives the page up, whichever its history suggests is
 * cheaper. */
#include "areas.h"

#include "arch/pages.h"
#include "base/clock.h"
#include "base/kept_file.h"
#include "contain/heap/mappings.h"
#include "contain/heap/spans.h"
#include "page_store.h"
#include "private_pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST_PATIENCE = 1024,
    SOON = 30, /* restores; comparing a page so often costs as much as one fault for it */
    RENEWED_FROM = 1 << 20,
    LONGEST_SLOW_RUN = 1024,
    USUAL_NS = 100000,
    CLOSE_PAGES = 160 /* scanning so many costs as much as one more call to the kernel */
};

/* A page that stays private costs a comparison in every restore, and one that is given up costs a
 * fault if it is written again. So a page is given up at once, unless it came back soon after the
 * last time. Then it is kept until it has been unchanged for its **patience**. That grows with each
 * return, since a page whose counters go up and down looks unchanged though every job writes it. */
struct page_history {
    uint16_t since;    /* the restore that last changed it, or gave it up */
    uint16_t patience; /* in restores; 0 if it has never been written */
    bool is_kept;
};

struct area {
    struct mapping mapping;
    const struct page_store *store;
    const char *saved;            /* its part of the store's file; NULL if that is all zeros */
    struct page_history *history; /* NULL if it is small */
};

/* Large areas and the small ones between them, or one small area. */
struct group {
    const struct area *first;
    const struct area *last;
    bool may_be_renewed;
    /* For restore_and_time: the least time taken, and the slow restores in a row, seen and
     * allowed. */
    uint64_t quickest;
    unsigned slow_run;
    unsigned allowed_run;
};

bool piece_map(const struct page_store *store, struct mapping piece, int placing) {
    bool is_copy = piece.marks & MARK_COPY;
    if ((is_copy && !kept_file_is_open(&store->file)) ||
        mmap((void *)piece.start, piece.end - piece.start, piece.access,
             placing | MAP_PRIVATE | MAP_NORESERVE | (is_copy ? 0 : MAP_ANONYMOUS),
             is_copy ? store->file.number : -1, is_copy ? (off_t)piece.start : 0) == MAP_FAILED)
        return false;
    mapping_apply_marks(piece, 0);
    return true;
}

static bool make_area(struct area *area, const struct page_store *store, struct mapping mapping) {
    size_t size = mapping.end - mapping.start;
    *area = (struct area){mapping, store};
    if (!mapping_is_small(mapping) &&
        !(area->history = calloc(size / page_size(), sizeof *area->history)))
        return false;
    if (area->history && !(mapping.marks & MARK_COPY))
        return true;
    void *saved = mmap(NULL, size, PROT_READ, MAP_SHARED, store->file.number, (off_t)mapping.start);
    if (saved == MAP_FAILED)
        return false;
    area->saved = saved;
    madvise(saved, size, MADV_DONTDUMP);
    return true;
}

static bool is_worth_renewing(const struct area *area) {
    return area->mapping.end - area->mapping.start >= RENEWED_FROM;
}

static struct group group_from(const struct area *first, const struct area *end) {
    struct group group = {first, first, is_worth_renewing(first), .quickest = USUAL_NS};
    for (const struct area *next = first + 1; first->history && next < end; next++) {
        if (next->mapping.start - group.last->mapping.end > CLOSE_PAGES * page_size())
            break;
        if (next->history)
            group.last = next;
        group.may_be_renewed |= is_worth_renewing(next);
    }
    return group;
}

static bool make_groups(struct areas *areas) {
    const struct area *end = areas->items + areas->count;
    if (!(areas->groups = calloc(areas->count + 1, sizeof *areas->groups)))
        return false;
    for (const struct area *next = areas->items; next < end; areas->group_count++) {
        areas->groups[areas->group_count] = group_from(next, end);
        next = areas->groups[areas->group_count].last + 1;
    }
    return true;
}

bool areas_make(struct areas *areas, const struct page_store *store, const struct spans *spans) {
    areas_clear(areas);
    bool is_whole = kept_file_is_open(&store->file) &&
                    (areas->items = calloc(spans->count + 1, sizeof *areas->items));
    for (size_t i = 0; is_whole && i < spans->count; i++)
        if ((spans->items[i].access & PROT_WRITE) && spans->items[i].kind != MAPPING_SHARED)
            is_whole = make_area(&areas->items[areas->count++], store, spans->items[i]);
    is_whole = is_whole && make_groups(areas);
    if (!is_whole)
        areas_clear(areas);
    return is_whole;
}

void areas_clear(struct areas *areas) {
    for (const struct area *area = areas->items; areas->count; areas->count--, area++) {
        if (area->saved)
            munmap((void *)area->saved, area->mapping.end - area->mapping.start);
        free(area->history);
    }
    free(areas->items);
    free(areas->groups);
    areas->items = NULL;
    areas->groups = NULL;
    areas->group_count = 0;
}

static const char *saved_page(const struct area *area, uintptr_t page) {
    return area->saved + (page - area->mapping.start);
}

/* Gives a page its saved contents. True if it differed. */
static bool restore_page(const struct area *area, uintptr_t page) {
    if (area->saved ? memcmp((void *)page, saved_page(area, page), page_size()) == 0
                    : page_is_zero((void *)page))
        return false;
    if (area->saved)
        memcpy((void *)page, saved_page(area, page), page_size());
    else
        memset((void *)page, 0, page_size());
    return true;
}

static void restore_pages(const struct area *area, uintptr_t start, uintptr_t end) {
    for (uintptr_t page = start; page < end; page += page_size())
        restore_page(area, page);
}

/* For a page that has been written again, `away` restores after it was given up. False if it is not
 * worth keeping. */
static bool renew_patience(struct page_history *history, uint16_t away) {
    if (!history->patience || away > SOON)
        history->patience = 1;
    else if (history->patience < MOST_PATIENCE)
        history->patience *= 4;
    return history->patience > 1;
}

/* `now` counts the restores. True if the page is to be given up. */
static bool restore_or_give_up(const struct area *area, uintptr_t page, uint16_t now) {
    struct page_history *history = &area->history[(page - area->mapping.start) / page_size()];
    uint16_t elapsed = (uint16_t)(now - history->since);
    if (!history->is_kept) {
        history->is_kept = renew_patience(history, elapsed);
        history->since = now;
        if (history->is_kept)
            restore_page(area, page);
    } else if (restore_page(area, page)) {
        history->since = now;
    } else if (elapsed >= history->patience) {
        history->is_kept = false;
        history->since = now;
    }
    return !history->is_kept;
}

/* Drops private pages, so that they show the store's file, or zeros, again. Reading a hole in that
 * file has made the kernel allocate a page of zeros, so long runs of those are freed too. */
static void give_up(const struct area *area, uintptr_t start, uintptr_t end) {
    const size_t worth_freeing = 16 * page_size();
    /* Locked pages cannot be given up. */
    if (madvise((void *)start, end - start, MADV_DONTNEED) != 0)
        restore_pages(area, start, end);
    if (!area->saved || end - start < worth_freeing)
        return;
    for (uintptr_t first = start, after = start; first < end; first = after + page_size()) {
        for (after = first; after < end && page_is_zero(saved_page(area, after));)
            after += page_size();
        if (after - first >= worth_freeing)
            store_free_zeros(area->store, first, after);
    }
    madvise((void *)saved_page(area, start), end - start, MADV_DONTNEED);
}

static void restore_private_pages(const struct area *area, uintptr_t start, uintptr_t end,
                                  uint16_t now) {
    for (uintptr_t first = start, after = start; first < end; first = after + page_size()) {
        for (after = first; after < end && restore_or_give_up(area, after, now);)
            after += page_size();
        if (after > first)
            give_up(area, first, after);
    }
}

/* Walks a group's areas in step with the runs of private pages, which the kernel reports in rising
 * order. A run may reach into what lies between the areas, and that may be anybody's. */
struct search {
    const struct area *next;
    const struct area *last;
    uint16_t now;
};

static void restore_run(uintptr_t start, uintptr_t end, void *user) {
    struct search *search = user;
    for (; search->next <= search->last && search->next->mapping.start < end; search->next++) {
        struct mapping mapping = search->next->mapping;
        if (search->next->history)
            restore_private_pages(search->next, start > mapping.start ? start : mapping.start,
                                  end < mapping.end ? end : mapping.end, search->now);
        if (mapping.end > end)
            break;
    }
}

static void restore_group(struct areas *areas, const struct group *group) {
    if (group->first->history)
        private_pages_visit(&areas->map, group->first->mapping.start, group->last->mapping.end,
                            restore_run,
                            &(struct search){group->first, group->last, areas->restores});
    for (const struct area *area = group->first; area <= group->last; area++)
        if (!area->history)
            restore_pages(area, area->mapping.start, area->mapping.end);
}

static void renew(const struct group *group) {
    for (const struct area *area = group->first; area <= group->last; area++)
        if (is_worth_renewing(area))
            piece_map(area->store, area->mapping, MAP_FIXED);
}

/* The kernel's search also passes every page that an earlier job has touched. So a group whose
 * restore has become slow is mapped anew. If that does not help, since each job touches as much, it
 * is done less and less often. One slow restore may be due to an interrupt or a cold cache, and a
 * new mapping costs a fault for every page in use, so only several slow restores in a row count. */
static void restore_and_time(struct areas *areas, struct group *group) {
    enum {
        NOISE_NS = 3000,
        NOISY_RUN = 2
    };
    uint64_t start = monotonic_ns();
    restore_group(areas, group);
    uint64_t taken = monotonic_ns() - start;
    if (taken < group->quickest)
        group->quickest = taken;
    if (taken < 2 * group->quickest + NOISE_NS) {
        group->allowed_run /= 2;
        group->slow_run = 0;
    } else if (group->slow_run++ >= group->allowed_run + NOISY_RUN) {
        renew(group);
        group->slow_run = 0;
        if (group->allowed_run < LONGEST_SLOW_RUN)
            group->allowed_run = 4 * group->allowed_run + 2;
    }
}

/* The direction alternates, so that each restore begins with what the processor's cache still
 * has. */
void areas_restore(struct areas *areas) {
    areas->restores++;
    page_map_open(&areas->map);
    for (size_t i = 0; i < areas->group_count; i++) {
        struct group *group = &areas->groups[areas->restores % 2 ? i : areas->group_count - 1 - i];
        if (group->may_be_renewed)
            restore_and_time(areas, group);
        else
            restore_group(areas, group);
    }
}
