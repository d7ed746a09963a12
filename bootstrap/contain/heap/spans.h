/* Ranges of pages that do not overlap, in the order of their addresses. A zeroed set is empty. */
#ifndef BERTH_CONTAIN_HEAP_SPANS_H
#define BERTH_CONTAIN_HEAP_SPANS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mapping {
    uintptr_t start;
    uintptr_t end;
    int access; /* PROT_READ and so on */
    bool is_anonymous;
    bool is_shared;
    bool was_writable;
};

struct spans {
    struct mapping *items;
    size_t count;
    size_t capacity;
};

/* Makes room, so that one of the changes below cannot fail; `changes` says how many will follow. */
bool spans_reserve(struct spans *spans, size_t changes);
/* The position of the first that ends after that address. */
size_t spans_find(const struct spans *spans, uintptr_t address);
void spans_remove(struct spans *spans, uintptr_t start, uintptr_t end);
/* It replaces what it overlaps. */
void spans_add(struct spans *spans, struct mapping mapping);
/* Splits those that cross either end, and gives the position of the first within. */
size_t spans_isolate(struct spans *spans, uintptr_t start, uintptr_t end);
void spans_free(struct spans *spans);

#endif
