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

/* The state of one dlopen, from static_tls_begin_open to static_tls_end_open. Meanwhile no other
 * thread can be in dlopen or dlclose. */
struct tls_change {
    size_t alignment;    /* the largest of the new blocks'; the caller sets it beforehand */
    size_t top;          /* glibc's top before the dlopen */
    struct tls_span gap; /* the gap that the dlopen takes from; empty for none */
    size_t *before;      /* a copy of the linker's data, until the place of the top is known */
};

/* Call this before a dlopen that may raise the top by `most`, and by the padding for
 * change->alignment. False if this glibc is not as expected. The caller then leaves out
 * static_tls_end_open, and only glibc regains the TLS. */
bool static_tls_begin_open(struct tls_change *change, size_t most);
/* Gives the span that the dlopen has taken. `extents` has static_tls_extent of each new block. */
struct tls_span static_tls_end_open(struct tls_change *change, const struct list *extents);
/* Whether static_tls_end_open needs `extents`. It does until it has found glibc's top by them. */
static inline bool static_tls_needs_extents(const struct tls_change *change) {
    return change->before != NULL;
}

/* Call these around the dlclose of modules that have taken a span. If the modules have stayed
 * loaded, pass an empty span and forget theirs: glibc may take it back when they do go, and hand it
 * out again. */
void static_tls_begin_close(void);
void static_tls_end_close(struct tls_span span);

#endif
