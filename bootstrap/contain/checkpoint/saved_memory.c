/* The saving half of saved_memory.h; restored_memory.c has the other. It copies the context's pages
 * into a new version of the store. It then maps the memory from the store's file, so that the
 * kernel shows which pages are written afterwards. */
#include "saved_memory.h"

#include "arch/pages.h"
#include "areas.h"
#include "base/error.h"
#include "base/list.h"
#include "contain/heap/mappings.h"
#include "contain/heap/spans.h"
#include "context/context.h"
#include "page_store.h"
#include "private_pages.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Whether a private mapping reaches past the end of its file, where reading would raise SIGBUS.
 * access() has the kernel try the last page safely: it takes that for a file's name, reads no more
 * than a page, and gives EFAULT if it cannot. */
static bool passes_end_of_file(struct mapping mapping) {
    return mapping.kind == MAPPING_FILE && !(mapping.marks & MARK_COPY) &&
           access((char *)mapping.end - page_size(), F_OK) != 0 && errno == EFAULT;
}

struct copying {
    struct page_store *store;
    bool is_clear;
    bool is_whole;
};

static void copy_pages(uintptr_t start, uintptr_t end, void *user) {
    struct copying *copying = user;
    for (uintptr_t page = start; page < end && copying->is_whole; page += page_size())
        copying->is_whole = store_write(copying->store, page, copying->is_clear);
}

/* Only private pages need copying where the others are known: they are the store's already in a
 * mapping with MARK_COPY, and zeros in anonymous memory. Other mappings, and small anonymous ones,
 * are copied whole. */
static berth_status copy_readable(struct memory_keeper *keeper, struct mapping mapping) {
    bool is_sparse =
        !(mapping.marks & MARK_COPY) && mapping.kind < MAPPING_MODULE && !mapping_is_small(mapping);
    struct copying copying = {&keeper->store, is_sparse, true};
    if (passes_end_of_file(mapping))
        return fail(BERTH_INVALID, "it has a private mapping past the end of a file");
    if (is_sparse)
        copying.is_whole = store_clear(&keeper->store, mapping.start, mapping.end);
    if (is_sparse || (mapping.marks & MARK_COPY))
        private_pages_visit(&keeper->areas.map, mapping.start, mapping.end, copy_pages, &copying);
    else
        copy_pages(mapping.start, mapping.end, &copying);
    return copying.is_whole ? BERTH_OK : fail_system("cannot copy its memory");
}

static berth_status copy_mapping(struct memory_keeper *keeper, struct mapping mapping) {
    size_t size = mapping.end - mapping.start;
    if (!(mapping.access & PROT_READ))
        mprotect((void *)mapping.start, size, mapping.access | PROT_READ);
    berth_status status = copy_readable(keeper, mapping);
    if (!(mapping.access & PROT_READ))
        mprotect((void *)mapping.start, size, mapping.access);
    return status;
}

/* Copies each mapping that has contents, and clears the store between them. The extra round clears
 * it after the last. */
static berth_status copy_all(struct memory_keeper *keeper, const struct spans *spans) {
    uintptr_t at = 0;
    page_map_open(&keeper->areas.map);
    for (size_t i = 0; i <= spans->count; i++) {
        struct mapping mapping =
            i < spans->count ? spans->items[i] : (struct mapping){INTPTR_MAX, INTPTR_MAX};
        if (i < spans->count && !mapping_has_contents(mapping))
            continue;
        if (store_has_contents(&keeper->store, at, mapping.start) &&
            !store_clear(&keeper->store, at, mapping.start))
            return fail_system("cannot copy its memory");
        berth_status status = i < spans->count ? copy_mapping(keeper, mapping) : BERTH_OK;
        if (status)
            return status;
        at = mapping.end;
    }
    return BERTH_OK;
}

/* Whether a mapping is to become a private mapping of the store's file. A mapping of another file
 * with contents always does, since a job may change or shorten that file. */
static bool is_to_be_copy(const struct page_store *store, struct mapping mapping) {
    if (!mapping_has_contents(mapping))
        return false;
    if ((mapping.marks & MARK_COPY) || mapping.kind == MAPPING_FILE)
        return true;
    return !(mapping_is_small(mapping) && (mapping.access & PROT_WRITE)) &&
           store_has_contents(store, mapping.start, mapping.end);
}

/* Maps a saved span anew where need be, so that from now on its private pages are those that have
 * been written. */
static bool remap_to_track_writes(struct memory_keeper *keeper, struct mappings *ledger,
                                  struct mapping *mapping) {
    struct mapping before = *mapping;
    bool is_copy = is_to_be_copy(&keeper->store, before);
    mapping->marks =
        (uint16_t)((before.marks & ~MARK_CHANGED) | MARK_SAVED | (is_copy ? MARK_COPY : 0));
    if (is_copy && (before.marks & MARK_COPY) && keeper->mapped_file == keeper->store.files) {
        madvise((void *)before.start, before.end - before.start, MADV_DONTNEED);
        return true;
    }
    /* A module's large span that is all zeros becomes anonymous memory. Otherwise a page that is
     * given up could come back with what the module's file has there. */
    if (!is_copy)
        return before.kind != MAPPING_MODULE || !mapping_has_contents(before) ||
               mapping_is_small(before) || piece_map(&keeper->store, *mapping, MAP_FIXED);
    mappings_park(ledger, before);
    return piece_map(&keeper->store, *mapping, MAP_FIXED);
}

static berth_status save_locked(struct memory_keeper *keeper, struct mappings *ledger,
                                struct saved_memory *saved) {
    struct version *last = keeper->store.present;
    if (!spans_copy(&saved->spans, &ledger->spans) || !list_reserve(&keeper->saved, 1))
        return fail_memory();
    berth_status status = store_begin_version(&keeper->store);
    if (status)
        return status;
    status = copy_all(keeper, &ledger->spans);
    store_end_version(&keeper->store, last, !status);
    if (status)
        return status;
    saved->version = keeper->store.present;
    saved->use = ledger->use;
    list_push(&keeper->saved, saved);
    keeper->listed = NULL;
    for (size_t i = 0; i < ledger->spans.count; i++)
        if (!remap_to_track_writes(keeper, ledger, &ledger->spans.items[i]))
            status = fail_system("cannot map its memory again");
    keeper->mapped_file = keeper->store.files;
    spans_copy(&saved->spans, &ledger->spans);
    return status;
}

berth_status memory_save(struct context *context, struct memory_keeper *keeper,
                         struct saved_memory *saved) {
    struct mappings *ledger = mappings_lock(context);
    if (!keeper->saved.count)
        ledger->no_way_back = NULL;
    berth_status status = save_locked(keeper, ledger, saved);
    mappings_unlock(ledger);
    return status;
}

/* Whether a checkpoint relies on this very mapping, so that it must be parked and not unmapped. */
static bool is_needed(const struct memory_keeper *keeper, struct mapping piece) {
    for (size_t i = 0; i < keeper->saved.count; i++)
        FOR_EACH_PIECE (each, &((const struct saved_memory *)keeper->saved.items[i])->spans,
                        piece.start, piece.end)
            if (each.serial == piece.serial && !(each.marks & MARK_COPY))
                return true;
    return false;
}

void memory_discard(struct context *context, struct memory_keeper *keeper,
                    struct saved_memory *saved) {
    struct mappings *ledger = mappings_lock(context);
    list_remove(&keeper->saved, saved);
    if (keeper->listed == saved)
        keeper->listed = NULL;
    if (saved->version)
        store_release(&keeper->store, saved->version);
    for (size_t i = ledger->parked.count; i--;) {
        struct parked_mapping *parked = ledger->parked.items[i];
        if (is_needed(keeper, parked->mapping))
            continue;
        munmap((void *)parked->place, parked->mapping.end - parked->mapping.start);
        list_remove(&ledger->parked, parked);
        free(parked);
    }
    for (struct mapping *each = ledger->spans.items;
         each < ledger->spans.items + ledger->spans.count; each++)
        if (each->kind >= MAPPING_FILE && !(each->marks & MARK_COPY) && !is_needed(keeper, *each))
            each->marks &= (uint16_t)~MARK_SAVED;
    mappings_unlock(ledger);
    spans_free(&saved->spans);
}

void memory_keeper_free(struct memory_keeper *keeper) {
    areas_clear(&keeper->areas);
    page_map_close(&keeper->areas.map);
    store_free(&keeper->store);
    list_free(&keeper->saved);
    *keeper = (struct memory_keeper){0};
}
