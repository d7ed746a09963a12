/* Regaining static TLS. glibc hands it out like a stack, and takes back only what lies on top, so a
 * host that loads a plugin's new version before it unloads the old one soon has none left. berth
 * remembers the gaps, and for the length of one dlopen makes glibc's top the start of a gap. */
#ifndef BERTH_GLIBC_STATIC_TLS_H
#define BERTH_GLIBC_STATIC_TLS_H

#include "base/list.h"

#include <stdbool.h>
#include <stddef.h>

struct tls_span {
    size_t start;
    size_t end;
};

/* One dlopen or dlclose. Meanwhile no other thread is in the dynamic linker. */
struct tls_change {
    size_t alignment;    /* the largest of the new blocks'; the caller sets it beforehand */
    size_t top;          /* before it */
    struct tls_span gap; /* that it takes from; empty for none */
    size_t *before;      /* a copy of the linker's data, until the place of the top is known */
};

/* The dlopen may raise the top by `most`, and by the padding for change->alignment. False if
 * this glibc is not as expected: leave out static_tls_end_open, and only glibc regains the TLS. */
bool static_tls_begin_open(struct tls_change *change, size_t most);
/* Gives what the dlopen has taken. `extents` has static_tls_extent of each new block. */
struct tls_span static_tls_end_open(struct tls_change *change, const struct list *extents);
/* Whether static_tls_end_open needs those, since it has yet to find glibc's top by them. */
static inline bool static_tls_needs_extents(const struct tls_change *change) {
    return change->before != NULL;
}

/* Around the dlclose of what has taken a span. Give an empty span if the modules have stayed, and
 * forget theirs: glibc may take it back when they do go, and hand it out again. */
void static_tls_begin_close(void);
void static_tls_end_close(struct tls_span span);

#endif
