/* A set of spans is a sorted array, searched by halving. Anonymous neighbours that are alike are
 * joined, so that a growing heap stays one span. */
#include "spans.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A change needs room for three more spans at most: a split at each end, and the new one. */
bool spans_reserve(struct spans *spans, size_t changes) {
    size_t needed = spans->count + 3 * changes;
    if (needed <= spans->capacity)
        return true;
    struct mapping *items = reallocarray(spans->items, 2 * needed, sizeof *items);
    if (items)
        *spans = (struct spans){items, spans->count, 2 * needed};
    return items != NULL;
}

size_t spans_find(const struct spans *spans, uintptr_t address) {
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (spans->items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Moves the spans from position `from` on, so that they begin at position `to`. */
static void shift(struct spans *spans, size_t from, size_t to) {
    memmove(spans->items + to, spans->items + from, (spans->count - from) * sizeof *spans->items);
    spans->count += to - from;
}

/* Splits the span that crosses the address. Gives the position of the first span at or after it. */
static size_t split_at(struct spans *spans, uintptr_t address) {
    size_t at = spans_find(spans, address);
    if (at == spans->count || spans->items[at].start >= address)
        return at;
    shift(spans, at, at + 1);
    spans->items[at].end = spans->items[at + 1].start = address;
    return at + 1;
}

/* Splits the spans that cross either end of the range, and gives the position of the first within.
 */
static size_t isolate(struct spans *spans, uintptr_t start, uintptr_t end) {
    split_at(spans, end);
    return split_at(spans, start);
}

void spans_remove(struct spans *spans, uintptr_t start, uintptr_t end) {
    size_t first = isolate(spans, start, end);
    shift(spans, spans_find(spans, end), first);
}

static void join_with_next(struct spans *spans, size_t at) {
    if (at + 1 >= spans->count)
        return;
    struct mapping *a = &spans->items[at];
    const struct mapping *b = a + 1;
    if (a->end == b->start && a->access == b->access && a->marks == b->marks &&
        a->kind == MAPPING_ANONYMOUS && b->kind == MAPPING_ANONYMOUS) {
        a->end = b->end;
        shift(spans, at + 2, at + 1);
    }
}

void spans_add(struct spans *spans, struct mapping mapping) {
    spans_remove(spans, mapping.start, mapping.end);
    size_t at = spans_find(spans, mapping.start);
    shift(spans, at, at + 1);
    spans->items[at] = mapping;
    join_with_next(spans, at);
    if (at)
        join_with_next(spans, at - 1);
}

bool spans_copy(struct spans *to, const struct spans *from) {
    if (from->count > to->count && !spans_reserve(to, (from->count - to->count) / 3 + 1))
        return false;
    for (to->count = 0; to->count < from->count; to->count++)
        to->items[to->count] = from->items[to->count];
    return true;
}

struct mapping spans_first_within(const struct spans *spans, uintptr_t start, uintptr_t end) {
    size_t at = spans_find(spans, start);
    if (start >= end || at == spans->count || spans->items[at].start >= end)
        return (struct mapping){end, end};
    struct mapping piece = spans->items[at];
    piece.start = piece.start > start ? piece.start : start;
    piece.end = piece.end < end ? piece.end : end;
    return piece;
}

void spans_free(struct spans *spans) {
    free(spans->items);
    *spans = (struct spans){0};
}
