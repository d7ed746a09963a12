/* A set of **spans**: ranges of pages that do not overlap, sorted by address, each with its kind,
 * access and marks. A **piece** is the part of a span that lies in a given range. A zeroed set is
 * empty. */
#ifndef BERTH_CONTAIN_HEAP_SPANS_H
#define BERTH_CONTAIN_HEAP_SPANS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mapping_kind {
    MAPPING_ANONYMOUS,
    MAPPING_STACK,  /* of one of the context's threads */
    MAPPING_MODULE, /* pages of a module or of libc, which glibc unmaps */
    MAPPING_FILE,   /* a private mapping of a file */
    MAPPING_SHARED
};

enum mapping_mark {
    MARK_LOCKED = 1 << 0,
    MARK_NO_DUMP = 1 << 1,
    MARK_NO_FORK = 1 << 2,
    MARK_WIPED_ON_FORK = 1 << 3,
    ADVICE_MARKS = (1 << 4) - 1,
    MARK_WAS_WRITABLE = 1 << 4,
    MARK_CHANGED = 1 << 5, /* new, or with another access, since the last save or restore */
    MARK_SAVED = 1 << 6,   /* a checkpoint has it */
    MARK_COPY = 1 << 7,    /* it is now a private mapping of the checkpoints' file */
    MARK_SEGMENT = 1 << 8  /* shmat has made it */
};

/* It has no padding, so two can be compared as bytes. */
struct mapping {
    uintptr_t start;
    uintptr_t end;
    uint32_t serial; /* of a file or shared memory; odd for shared memory without a file */
    uint16_t marks;
    uint8_t access; /* PROT_READ and so on */
    uint8_t kind;
};

struct spans {
    struct mapping *items;
    size_t count;
    size_t capacity;
};

/* Makes room for so many calls of spans_remove or spans_add, which cannot fail.
 * False if memory ran out. */
bool spans_reserve(struct spans *spans, size_t changes);
/* The position of the first span that ends after the address. */
size_t spans_find(const struct spans *spans, uintptr_t address);
void spans_remove(struct spans *spans, uintptr_t start, uintptr_t end);
/* The new span replaces whatever it overlaps. */
void spans_add(struct spans *spans, struct mapping mapping);
bool spans_copy(struct spans *to, const struct spans *from);

/* The first piece in a range. If there is none, it gives an empty piece at `end`. */
struct mapping spans_first_within(const struct spans *spans, uintptr_t start, uintptr_t end);

/* Each piece is a copy and is looked up anew, so the loop's body may change the set. */
#define FOR_EACH_PIECE(piece, spans, from, until)                                                  \
    for (struct mapping(piece) = spans_first_within(spans, from, until); (piece).start < (until);  \
         (piece) = spans_first_within(spans, (piece).end, until))

void spans_free(struct spans *spans);

#endif
