/* The restoring half of saved_memory.h. It compares the ledger with the checkpoint's spans, unmaps
 * what is new, and maps again what is missing or has changed. areas.c then undoes the writes. */
#include "areas.h"
#include "base/error.h"
#include "base/list.h"
#include "contain/heap/mappings.h"
#include "contain/heap/spans.h"
#include "context/context.h"
#include "context/saved_modules.h"
#include "page_store.h"
#include "saved_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Whether the range has pages that the spans lack. If the range has been writable, a span counts
 * only if its contents were saved. */
static bool has_unsaved_pages(struct mapping range, const struct spans *spans) {
    uintptr_t at = range.start;
    FOR_EACH_PIECE (piece, spans, range.start, range.end)
        at =
            piece.start == at && (mapping_has_contents(piece) || !(range.marks & MARK_WAS_WRITABLE))
                ? piece.end
                : at;
    return at < range.end;
}

berth_status memory_check_restore(struct context *context, const struct saved_memory *saved,
                                  const struct saved_modules *modules) {
    struct mappings *ledger = mappings_lock(context);
    const char *cause = ledger->no_way_back;
    for (const struct mapping *each = ledger->spans.items;
         each < ledger->spans.items + ledger->spans.count && !cause; each++)
        if (each->kind == MAPPING_MODULE && !(each->marks & MARK_WIPED_ON_FORK) &&
            has_unsaved_pages(*each, &saved->spans) &&
            (saved_modules_contain(modules, each->start) ||
             each->start - context->libc->base < context->libc_size))
            cause = "its code has changed the protection of a module's own pages";
    mappings_unlock(ledger);
    return cause ? fail(BERTH_INVALID, "%s", cause) : BERTH_OK;
}

/* A module's pages are glibc's to unmap. */
static void unmap_piece(struct mappings *ledger, struct mapping piece) {
    if (piece.kind != MAPPING_MODULE && piece.start < piece.end && !mappings_park(ledger, piece))
        munmap((void *)piece.start, piece.end - piece.start);
}

static bool is_in_place(struct mapping live, struct mapping wanted) {
    return live.serial == wanted.serial && live.kind == wanted.kind &&
           !((live.marks ^ wanted.marks) & MARK_COPY);
}

/* Unmaps all but the pieces that the checkpoint has in the same place. */
static void unmap_strays(struct mappings *ledger, const struct spans *wanted) {
    for (size_t i = 0; i < ledger->spans.count; i++) {
        struct mapping rest = ledger->spans.items[i];
        uintptr_t end = rest.end;
        FOR_EACH_PIECE (piece, wanted, rest.start, end) {
            if (!is_in_place(rest, piece))
                continue;
            rest.end = piece.start;
            unmap_piece(ledger, rest);
            rest.start = piece.end;
        }
        rest.end = end;
        unmap_piece(ledger, rest);
    }
}

/* Splits a parked mapping in two, if the address lies inside it. False if memory ran out. */
static bool split_parked(struct mappings *ledger, struct parked_mapping *parked, uintptr_t at) {
    if (at <= parked->mapping.start || at >= parked->mapping.end)
        return true;
    struct parked_mapping *rest = malloc(sizeof *rest);
    if (!list_push_owned(&ledger->parked, rest))
        return false;
    *rest = *parked;
    rest->place += at - parked->mapping.start;
    rest->mapping.start = parked->mapping.end = at;
    return true;
}

/* Gives a mapping that stays its saved marks and access. A private mapping of a file also loses the
 * pages that have been written. */
static bool reuse_in_place(struct mapping live, struct mapping wanted) {
    size_t size = wanted.end - wanted.start;
    if (wanted.kind == MAPPING_FILE && (live.marks & MARK_WAS_WRITABLE))
        madvise((void *)wanted.start, size, MADV_DONTNEED);
    mapping_apply_marks(wanted, live.marks);
    return mprotect((void *)wanted.start, size, wanted.access) == 0;
}

/* Moves the parked pieces of a mapping back to their place. False if any is missing. */
static bool unpark(struct mappings *ledger, struct mapping wanted) {
    size_t missing = wanted.end - wanted.start;
    for (size_t i = 0; i < ledger->parked.count && missing;) {
        struct parked_mapping *parked = ledger->parked.items[i];
        if (parked->mapping.serial == wanted.serial &&
            !(split_parked(ledger, parked, wanted.start) &&
              split_parked(ledger, parked, wanted.end)))
            return false;
        struct mapping piece = wanted;
        piece.start = parked->mapping.start;
        piece.end = parked->mapping.end;
        size_t size = piece.end - piece.start;
        if (parked->mapping.serial != wanted.serial || piece.start < wanted.start ||
            piece.end > wanted.end) {
            i++;
            continue;
        }
        if (mremap((void *)parked->place, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, piece.start) ==
                MAP_FAILED ||
            !reuse_in_place(parked->mapping, piece))
            return false;
        list_remove(&ledger->parked, parked);
        free(parked);
        missing -= size;
    }
    errno = ENOENT;
    return !missing;
}

/* Whether the checkpoint has no pages for a mapping, and relies on the file's or the module's as
 * they are. */
static bool is_only_referred_to(struct mapping mapping) {
    return mapping.kind >= MAPPING_MODULE && !mapping_has_contents(mapping) &&
           !(mapping.marks & MARK_WIPED_ON_FORK);
}

static bool fill_gap(struct memory_keeper *keeper, struct mappings *ledger, struct mapping gap) {
    if (gap.start == gap.end)
        return true;
    if (is_only_referred_to(gap))
        return gap.kind == MAPPING_MODULE ? reuse_in_place((struct mapping){0}, gap)
                                          : unpark(ledger, gap);
    return piece_map(&keeper->store, gap,
                     gap.kind == MAPPING_MODULE ? MAP_FIXED : MAP_FIXED_NOREPLACE);
}

/* Whether a span has to be mapped anew even if it is in place. Either it maps an older file of the
 * store, or it must be wiped and areas.c will not do so, since it is not writable. */
static bool is_stale(const struct memory_keeper *keeper, struct mapping wanted) {
    return ((wanted.marks & MARK_COPY) && keeper->mapped_file != keeper->store.files) ||
           ((wanted.marks & MARK_WIPED_ON_FORK) && !(wanted.access & PROT_WRITE));
}

static bool bring_back(struct memory_keeper *keeper, struct mappings *ledger,
                       struct mapping wanted) {
    struct mapping part = wanted;
    FOR_EACH_PIECE (live, &ledger->spans, wanted.start, wanted.end) {
        if (!is_in_place(live, wanted))
            continue;
        part.end = live.start;
        if (!fill_gap(keeper, ledger, part))
            return false;
        part.start = live.start;
        part.end = live.end;
        if ((is_stale(keeper, wanted) || live.marks != wanted.marks ||
             live.access != wanted.access) &&
            !(is_only_referred_to(wanted) ? reuse_in_place(live, part)
                                          : piece_map(&keeper->store, part, MAP_FIXED)))
            return false;
        part.start = live.end;
    }
    part.end = wanted.end;
    return fill_gap(keeper, ledger, part);
}

static bool are_equal(const struct spans *a, const struct spans *b) {
    return a->count == b->count && memcmp(a->items, b->items, a->count * sizeof *a->items) == 0;
}

/* Most jobs map and unmap nothing. */
static bool is_as_saved(const struct memory_keeper *keeper, const struct spans *live,
                        const struct spans *saved) {
    for (size_t i = 0; i < saved->count; i++)
        if (is_stale(keeper, saved->items[i]))
            return false;
    return are_equal(live, saved);
}

static bool restore_ledger(struct memory_keeper *keeper, struct mappings *ledger,
                           const struct saved_memory *saved) {
    bool is_whole = true;
    ledger->use = saved->use;
    if (is_as_saved(keeper, &ledger->spans, &saved->spans))
        return true;
    unmap_strays(ledger, &saved->spans);
    for (size_t i = 0; i < saved->spans.count; i++)
        is_whole &= bring_back(keeper, ledger, saved->spans.items[i]);
    return spans_copy(&ledger->spans, &saved->spans) && is_whole;
}

static berth_status restore_locked(struct memory_keeper *keeper, struct mappings *ledger,
                                   const struct saved_memory *saved) {
    berth_status status = store_go_to(&keeper->store, saved->version);
    if (status)
        return status;
    if (!restore_ledger(keeper, ledger, saved)) {
        ledger->no_way_back = "an earlier restore could not map its memory again";
        return fail_system("cannot map its memory again");
    }
    bool is_listed = keeper->listed && keeper->mapped_file == keeper->store.files &&
                     (keeper->listed == saved || are_equal(&keeper->listed->spans, &saved->spans));
    keeper->mapped_file = keeper->store.files;
    keeper->listed =
        is_listed || areas_make(&keeper->areas, &keeper->store, &saved->spans) ? saved : NULL;
    if (!keeper->listed)
        return fail_system("cannot map the copy of its memory");
    areas_restore(&keeper->areas);
    return BERTH_OK;
}

berth_status memory_restore(struct context *context, struct memory_keeper *keeper,
                            const struct saved_memory *saved) {
    struct mappings *ledger = mappings_lock(context);
    berth_status status = restore_locked(keeper, ledger, saved);
    mappings_unlock(ledger);
    return status;
}
