/* The file is sparse and as large as the address space, and a page of zeros is a hole in it. The
 * versions form a tree with the present one at its root. The others keep their pages in the host's
 * heap. */
#include "page_store.h"

#include "arch/pages.h"
#include "base/error.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/memory_file.h"
#include "base/process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define ALL_ADDRESSES ((uint64_t)1 << MOST_ADDRESS_BITS)

struct stored_page {
    uintptr_t address;
    void *bytes;  /* NULL for zeros */
    size_t order; /* for drop_repeats, since qsort is not stable */
};

bool page_is_zero(const void *page) {
    static const char zeros[SMALLEST_PAGE];
    size_t at = 0;
    while (at < page_size() && memcmp((const char *)page + at, zeros, sizeof zeros) == 0)
        at += sizeof zeros;
    return at == page_size();
}

static bool punch(const struct page_store *store, uintptr_t start, uintptr_t end) {
    return fallocate(store->file.number, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                     (off_t)(end - start)) == 0;
}

void store_free_zeros(const struct page_store *store, uintptr_t start, uintptr_t end) {
    if (kept_file_is_open(&store->file))
        punch(store, start, end);
}

static bool put(const struct page_store *store, uintptr_t address, const void *bytes) {
    if (!bytes || page_is_zero(bytes))
        return punch(store, address, address + page_size());
    return pwrite(store->file.number, bytes, page_size(), (off_t)address) == (ssize_t)page_size();
}

/* *out is a copy that the caller frees, or NULL for zeros. */
static bool get(const struct page_store *store, uintptr_t address, void **out) {
    bool is_read = (*out = malloc(page_size())) && pread(store->file.number, *out, page_size(),
                                                         (off_t)address) == (ssize_t)page_size();
    if (!is_read || page_is_zero(*out)) {
        free(*out);
        *out = NULL;
    }
    return is_read;
}

/* Finds the next data or the next hole, as `what` says. Gives `end` if there is none before
 * that. */
static uintptr_t seek(int file, uintptr_t start, uintptr_t end, int what) {
    off_t found = start < end ? lseek(file, (off_t)start, what) : -1;
    return found < 0 || (uintptr_t)found > end ? end : (uintptr_t)found;
}

bool store_has_contents(const struct page_store *store, uintptr_t start, uintptr_t end) {
    return seek(store->file.number, start, end, SEEK_DATA) < end;
}

static bool copy_file(int to, int from) {
    for (uintptr_t at = 0; (at = seek(from, at, ALL_ADDRESSES, SEEK_DATA)) < ALL_ADDRESSES;) {
        uintptr_t end = seek(from, at, ALL_ADDRESSES, SEEK_HOLE);
        if (lseek(to, (off_t)at, SEEK_SET) < 0)
            return false;
        for (off_t next = (off_t)at; at < end; at = (uintptr_t)next)
            if (sendfile(to, from, &next, end - at) <= 0)
                return false;
    }
    return true;
}

/* A forked process has private mappings of the file too, and would see it change. So after a fork
 * the first change is made to a copy. */
static berth_status make_file_own(struct page_store *store) {
    if (store->files && !kept_file_is_open(&store->file))
        return fail(BERTH_SYSTEM, "the file of its checkpoints has been closed by other code");
    if (store->files && store->forks == forks_counted())
        return BERTH_OK;
    if (file_size_limit() < ALL_ADDRESSES)
        return fail(BERTH_LIMIT, "its pages are kept in a sparse file, which the limit on the size "
                                 "of files (ulimit -f) forbids");
    struct kept_file file = {memory_file_create("berth-checkpoint")};
    if (file.number < 0 || !kept_file_identify(&file) ||
        ftruncate(file.number, (off_t)ALL_ADDRESSES) != 0 ||
        (store->files && !copy_file(file.number, store->file.number))) {
        berth_status status = fail_system("cannot make a file for its pages");
        kept_file_close(&file);
        return status;
    }
    if (store->files++)
        kept_file_close(&store->file);
    store->file = file;
    store->forks = forks_counted();
    return BERTH_OK;
}

static bool reserve(struct version *version, size_t more) {
    if (version->count + more <= version->capacity)
        return true;
    size_t capacity = version->count + version->count / 2 + more;
    struct stored_page *pages = reallocarray(version->pages, capacity, sizeof *pages);
    if (pages) {
        version->pages = pages;
        version->capacity = capacity;
    }
    return pages != NULL;
}

static int compare_pages(const void *one, const void *other) {
    const struct stored_page *a = one;
    const struct stored_page *b = other;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* Of several entries for one page, the earliest counts. */
static void drop_repeats(struct version *version) {
    size_t kept = 0;
    for (size_t i = 0; i < version->count; i++)
        version->pages[i].order = i;
    if (version->count)
        qsort(version->pages, version->count, sizeof *version->pages, compare_pages);
    for (size_t i = 0; i < version->count; i++)
        if (kept && version->pages[kept - 1].address == version->pages[i].address)
            free(version->pages[i].bytes);
        else
            version->pages[kept++] = version->pages[i];
    version->count = kept;
}

static void free_version(struct version *version) {
    for (size_t i = 0; i < version->count; i++)
        free(version->pages[i].bytes);
    free(version->pages);
    free(version);
}

/* Takes out a version that nobody needs, unless several others lead through it. If just one does,
 * that inherits its pages. */
static bool tidy(struct page_store *store, struct version *version) {
    struct version *farther = NULL;
    size_t count = 0;
    for (size_t i = 0; i < store->versions.count; i++) {
        struct version *each = store->versions.items[i];
        if (each->closer == version) {
            farther = each;
            count++;
        }
    }
    if (count > 1 || (farther && !reserve(farther, version->count)))
        return false;
    if (farther) {
        for (size_t i = 0; i < version->count; i++)
            farther->pages[farther->count++] = version->pages[i];
        version->count = 0;
        drop_repeats(farther);
        farther->closer = version->closer;
    }
    list_remove(&store->versions, version);
    free_version(version);
    return true;
}

static void tidy_all(struct page_store *store) {
    for (size_t i = store->versions.count; i--;) {
        struct version *each = store->versions.items[i];
        if (!each->is_needed && each->closer && tidy(store, each))
            i = store->versions.count;
    }
}

static bool add_version(struct page_store *store) {
    struct version *version = calloc(1, sizeof *version);
    if (!list_push_owned(&store->versions, version))
        return false;
    store->present = version;
    return true;
}

/* The new version collects the old contents of the pages that it changes. store_end_version hands
 * those to the last version, or writes them back. */
berth_status store_begin_version(struct page_store *store) {
    berth_status status = make_file_own(store);
    if (!status && !add_version(store))
        return fail_memory();
    return status;
}

static bool replace(struct page_store *store, uintptr_t address, const void *bytes, bool is_clear) {
    struct version *version = store->present;
    void *old = NULL;
    if (!reserve(version, 1) || (!is_clear && !get(store, address, &old)))
        return false;
    if (old && bytes ? memcmp(old, bytes, page_size()) == 0
                     : !old && (!bytes || page_is_zero(bytes))) {
        free(old);
        return true;
    }
    version->pages[version->count++] = (struct stored_page){address, old};
    return put(store, address, bytes);
}

bool store_write(struct page_store *store, uintptr_t page, bool is_clear) {
    return replace(store, page, (const void *)page, is_clear);
}

bool store_clear(struct page_store *store, uintptr_t start, uintptr_t end) {
    for (uintptr_t page = start; (page = seek(store->file.number, page, end, SEEK_DATA)) < end;
         page += page_size())
        if (!replace(store, page, NULL, false))
            return false;
    return true;
}

/* `from` becomes the present version. `to` gets its pages, and has it as the closer neighbour. */
static void hand_over_pages(struct version *from, struct version *to) {
    *to = (struct version){from, from->pages, from->count, from->capacity, to->is_needed};
    *from = (struct version){.is_needed = from->is_needed};
}

void store_end_version(struct page_store *store, struct version *last, bool keeps) {
    struct version *version = store->present;
    drop_repeats(version);
    version->is_needed = keeps;
    if (keeps && last)
        hand_over_pages(version, last);
    for (; version->count; free(version->pages[version->count].bytes)) {
        const struct stored_page *page = &version->pages[--version->count];
        if (!keeps)
            put(store, page->address, page->bytes);
    }
    free(version->pages);
    *version = (struct version){.is_needed = keeps};
    if (!keeps) {
        free(list_pop(&store->versions));
        store->present = last;
    }
    tidy_all(store);
}

static bool swap_page(const struct page_store *store, struct stored_page *page) {
    void *old = NULL;
    if (!get(store, page->address, &old) || !put(store, page->address, page->bytes)) {
        free(old);
        return false;
    }
    free(page->bytes);
    page->bytes = old;
    return true;
}

/* Makes a neighbour of the present version the present one. After a failure it swaps the pages
 * back. */
static bool take_step(struct page_store *store, struct version *version) {
    size_t done = 0;
    while (done < version->count && swap_page(store, &version->pages[done]))
        done++;
    if (done < version->count) {
        while (done)
            swap_page(store, &version->pages[--done]);
        return false;
    }
    hand_over_pages(version, store->present);
    store->present = version;
    return true;
}

berth_status store_go_to(struct page_store *store, struct version *version) {
    struct list way = {0};
    if (version == store->present)
        return BERTH_OK;
    berth_status status = make_file_own(store);
    for (; version->closer && !status; version = version->closer)
        if (!list_push(&way, version))
            status = fail_memory();
    while (!status && way.count)
        if (!take_step(store, list_pop(&way)))
            status = fail_system("cannot bring back its pages");
    list_free(&way);
    tidy_all(store);
    return status;
}

void store_release(struct page_store *store, struct version *version) {
    version->is_needed = false;
    tidy_all(store);
}

void store_free(struct page_store *store) {
    while (store->versions.count)
        free_version(list_pop(&store->versions));
    list_free(&store->versions);
    if (store->files)
        kept_file_close(&store->file);
    *store = (struct page_store){0};
}
