/* Gathers the families' rows into two hash tables, for ordinary and for contained contexts, and
 * decides which row serves an import. A table is built at its first use and never freed, so
 * searches take no lock. */
#include "hook.h"

#include "arch/thunk.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/text.h"
#include "glibc/libraries.h"
#include "glibc/preloads.h"
#include "image.h"
#include "machine.h"
#include "module.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* One block of memory has an open hash table, at most half full, the rows, and the list of the rows
 * with thunks. Each process that loads anything builds this, so it is kept small and quick to
 * fill. */
struct index {
    size_t mask;
    struct list with_thunks;
    struct hook *rows;
    uint16_t buckets[]; /* a row's place plus one, or 0 */
};

static _Atomic(struct index *) installed[2]; /* ordinary, and contained */

/* Hashes only a name's length, two characters from its middle and its last, in which the hooks'
 * names differ enough. */
static size_t quick_hash(const char *name) {
    size_t length = strlen(name);
    const unsigned char *last = (const unsigned char *)name + length - (length > 0);
    uint32_t mix = (uint32_t)length << 24 | (uint32_t)(unsigned char)name[length / 3] << 16 |
                   (uint32_t)(unsigned char)name[2 * length / 3] << 8 | *last;
    return mix * 0x9e3779b1U >> 16;
}

static struct hook *row_in(const struct index *index, uint16_t place) {
    return place ? &index->rows[place - 1] : NULL;
}

static uint16_t *bucket_for(struct index *index, const char *name) {
    size_t at = quick_hash(name) & index->mask;
    while (index->buckets[at] && strcmp(row_in(index, index->buckets[at])->name, name) != 0)
        at = (at + 1) & index->mask;
    return &index->buckets[at];
}

static struct hook *row_named(struct index *index, const char *name) {
    return row_in(index, *bucket_for(index, name));
}

static struct index *index_new(size_t rows) {
    size_t buckets = 4;
    while (buckets < 2 * rows)
        buckets *= 2;
    struct index *index = malloc(sizeof *index + buckets * sizeof *index->buckets +
                                 rows * (sizeof(struct hook) + sizeof(void *)));
    if (!index)
        return NULL;
    struct hook *first = (void *)(index->buckets + buckets);
    *index = (struct index){buckets - 1, {(void **)(first + rows), 0, rows}, first};
    memset(index->buckets, 0, buckets * sizeof *index->buckets);
    return index;
}

struct hook_table {
    struct hook *rows; /* NULL while they are only counted */
    size_t count;
};

static void add_row(struct hook_table *table, const struct hook *row) {
    if (table->rows)
        memcpy(table->rows + table->count, row, sizeof *row);
    table->count++;
}

/* A row with HOOK_FOR_EACH_VERSION is added twice. The second is its twin, which for_version finds
 * right after it. */
void hooks_add(struct hook_table *table, const struct hook *rows, size_t count) {
    for (const struct hook *row = rows; row < rows + count; row++) {
        add_row(table, row);
        if (row->flags & HOOK_FOR_EACH_VERSION)
            add_row(table, row);
    }
}

static struct {
    hook_family *const *families;
    size_t count;
} tables[2];

void hooks_install(bool is_contained, hook_family *const *families, size_t count) {
    tables[is_contained].families = families;
    tables[is_contained].count = count;
}

static size_t gather(bool is_contained, struct hook *rows) {
    struct hook_table table = {rows};
    for (size_t i = 0; i < tables[is_contained].count; i++)
        tables[is_contained].families[i](&table);
    return table.count;
}

static bool is_thunked(const struct hook *hook, bool is_contained) {
    return hook->style != HOOK_WATCHED && hook->style != HOOK_PLAIN &&
           !(is_contained && hook_is_in_libc(hook) &&
             quiet_lookup(libc_handle(), hook->name, NULL));
}

bool hooks_prepare(bool is_contained) {
    if (installed[is_contained] || (is_contained && !hooks_prepare(false)))
        return installed[is_contained] != NULL;
    size_t count = gather(is_contained, NULL);
    struct index *index = index_new(count);
    if (!index)
        return false;
    gather(is_contained, index->rows);
    for (struct hook *hook = index->rows; hook < index->rows + count; hook++) {
        uint16_t *bucket = bucket_for(index, hook->name);
        bool is_twin = *bucket && (hook->flags & HOOK_FOR_EACH_VERSION);
        if (!is_twin) {
            hook->other = *bucket;
            *bucket = (uint16_t)(hook - index->rows + 1);
        }
        if (is_thunked(hook, is_contained))
            list_push(&index->with_thunks, hook);
    }
    if (!atomic_compare_exchange_strong(&installed[is_contained], &(struct index *){NULL}, index))
        free(index);
    return true;
}

const struct hook *hook_find(const char *name) {
    return row_named(installed[false], name);
}

const struct hook *hook_of_contained(const char *name) {
    return row_named(installed[true], name);
}

bool hook_is_in_libc(const struct hook *hook) {
    return hook->style != HOOK_PLAIN && !(hook->flags & HOOK_NEEDS_MODULE);
}

/* Whether the row is in force for that set. The function that a hook wraps is looked up here and
 * not at its first call, which may come in a signal handler. */
static bool applies(struct hook *hook, unsigned set) {
    unsigned excluding = set & HOOKS_FOR_EXECUTABLE ? HOOK_NOT_IN_EXECUTABLES : HOOK_IN_EXECUTABLES;
    if (!hook || hook->style == HOOK_WATCHED || (hook->flags & excluding))
        return false;
    if (hook->style == HOOK_WRAPPING && !hook->wrapped)
        hook->wrapped = host_symbol(hook->name, NULL);
    if (hook->style == HOOK_WRAPPING && !hook->wrapped)
        return false;
    return !(hook->flags & HOOK_YIELDS_TO_PRELOAD) || !preloaded_symbol(hook->name);
}

/* Whether that version of a name is another function than the default one. Most are not: libc has
 * several versions of them only because they have moved between its libraries. */
static bool is_other_function(const char *name, const char *version) {
    void *named = quiet_lookup(libc_handle(), name, version);
    return named && named != quiet_lookup(libc_handle(), name, NULL);
}

/* The row for an import that names `version`, or NULL if it goes past the hook. A twin serves only
 * the first other version that is asked for. */
static const struct hook *for_version(struct hook *hook, const char *version) {
    if (!version || (hook->flags & HOOK_FOR_ANY_VERSION) || !is_other_function(hook->name, version))
        return hook;
    if (!(hook->flags & HOOK_FOR_EACH_VERSION))
        return NULL;
    struct hook *twin = hook + 1;
    void *function = host_symbol(hook->name, version);
    const char *kept = text_intern(version);
    if (!kept || !function)
        return NULL;
    atomic_compare_exchange_strong(&twin->version, &(const char *){NULL}, kept);
    if (twin->version != kept)
        return NULL;
    twin->wrapped = function;
    return twin;
}

const struct hook *hook_in_force(const char *name, const char *version, unsigned set) {
    bool is_contained = set & HOOKS_FOR_CONTAINED;
    struct hook *hook = row_named(installed[is_contained], name);
    if (is_contained)
        return hook;
    while (hook && !applies(hook, set))
        hook = row_in(installed[false], hook->other);
    return hook ? for_version(hook, version) : NULL;
}

/* A hook in a copy of libc has that copy as its caller, which is known by having no object.
 * `wrapped` is then an offset in the copy. */
uintptr_t hook_wrapped(const struct wrapped_call *call) {
    typedef uintptr_t wrapped_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                                       uintptr_t);
    const uintptr_t *a = call->arguments;
    uintptr_t function =
        (uintptr_t)call->hook->wrapped + (call->caller->object ? 0 : call->caller->base);
    return ((wrapped_function *)function)(a[0], a[1], a[2], a[3], a[4], a[5]);
}

unsigned hook_traits(const struct hook *hook) {
    bool is_harmless = hook->style == HOOK_PLAIN || hook->style == HOOK_WRAPPING ||
                       (hook->flags & HOOK_LEAVES_NOTHING);
    return hook->traits | (is_harmless ? 0 : TRAIT_LEAVES_POINTERS);
}

const struct list *hooks_with_thunks(unsigned set) {
    return &installed[(set & HOOKS_FOR_CONTAINED) != 0]->with_thunks;
}

enum thunk_kind hook_thunk_kind(const struct hook *hook) {
    if (hook->style == HOOK_WRAPPING)
        return THUNK_WRAPPING;
    return hook->style == HOOK_CALLER_FIRST ? THUNK_FIRST : THUNK_ASIDE;
}

void hook_write_thunk(unsigned char *code, const struct hook *hook, struct module *const *caller) {
    thunk_write(code, hook_thunk_kind(hook),
                hook->style == HOOK_WRAPPING ? hook : as_address(hook->function), caller);
}

void *hook_address(const struct module *module, const struct hook *hook, unsigned set) {
    if (hook->style == HOOK_WATCHED || hook->style == HOOK_PLAIN)
        return as_address(hook->function);
    return (void *)(module->base + module->image->thunks +
                    list_position(hooks_with_thunks(set), hook) * THUNK_SIZE);
}
