/* Keeps the list of gaps in static TLS, and moves glibc's top, which is the count of bytes in use.
 * It relies on finding that word and dlopen's mutex in ld.so's _rtld_global. Without either, gaps
 * are not reused. */
#include "static_tls.h"

#include "arch/calls.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "libraries.h"
#include "link_maps.h"
#include "machine.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_GAPS = 256
};

/* `words` is ld.so's _rtld_global. Its layout changes with each release, so `lock` and `top` are
 * found by how they behave. That lock guards the top and the gaps. */
static struct {
    size_t *words;
    size_t count;
    pthread_mutex_t *lock;
    size_t *top;
    struct tls_span gaps[MAX_GAPS];
    size_t gap_count;
} linker LARGE;

/* During dl_iterate_phdr this thread holds the second of two recursive mutexes that lie side by
 * side. The first is the one that dlopen and dlclose take. */
static int find_lock(struct dl_phdr_info *unused, size_t size, void *user) {
    const size_t words = sizeof(pthread_mutex_t) / sizeof(size_t);
    (void)unused, (void)size, (void)user;
    for (size_t i = 0; i + 2 * words <= linker.count; i++) {
        pthread_mutex_t *pair = (pthread_mutex_t *)(linker.words + i);
        if (pair[0].__data.__kind == PTHREAD_MUTEX_RECURSIVE &&
            pair[1].__data.__kind == PTHREAD_MUTEX_RECURSIVE && pair[1].__data.__owner == gettid())
            linker.lock = pair;
    }
    return 1;
}

static void find_linker(void) {
    Dl_info info;
    const Elf64_Sym *symbol = NULL;
    linker.words = host_symbol("_rtld_global", "GLIBC_PRIVATE");
    if (linker.words && dladdr1(linker.words, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
        linker.count = symbol->st_size / sizeof(size_t);
    link_maps_iterate(find_lock, NULL);
}

/* This calls libc's own function, since a sanitizer's wrapper does not see ld.so's uses of the same
 * mutex. */
static void call_on_lock(const char *name) {
    ((int (*)(pthread_mutex_t *))as_function(quiet_lookup(libc_handle(), name, NULL)))(linker.lock);
}

static void lock_linker(void) {
    forks_hold_off();
    call_on_lock("pthread_mutex_lock");
}

static void unlock_linker(void) {
    call_on_lock("pthread_mutex_unlock");
    forks_allow();
}

static struct tls_span take_gap(size_t index) {
    struct tls_span gap = linker.gaps[index];
    linker.gaps[index] = linker.gaps[--linker.gap_count];
    return gap;
}

/* Joins the span with its neighbours, and gives back to glibc what then reaches the top. */
static void add_gap(struct tls_span span) {
    span.end = span.end < *linker.top ? span.end : *linker.top;
    if (span.start >= span.end)
        span = (struct tls_span){*linker.top, *linker.top};
    for (size_t i = linker.gap_count; i--;)
        if (linker.gaps[i].end == span.start)
            span.start = take_gap(i).start;
        else if (linker.gaps[i].start == span.end)
            span.end = take_gap(i).end;
    if (span.end == *linker.top)
        *linker.top = span.start;
    else if (linker.gap_count < MAX_GAPS)
        linker.gaps[linker.gap_count++] = span;
}

static bool fits(struct tls_span gap, size_t most, size_t alignment) {
    return static_tls_after(gap.start, most, alignment) <= gap.end;
}

bool static_tls_begin_open(struct tls_change *change, size_t most) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_linker);
    if (!linker.lock)
        return false;
    lock_linker();
    *change =
        (struct tls_change){.alignment = change->alignment, .top = linker.top ? *linker.top : 0};
    if (!linker.top && (change->before = malloc(linker.count * sizeof(size_t))))
        copy_unchecked(change->before, linker.words, linker.count * sizeof(size_t));
    for (size_t i = 0; linker.top && i < linker.gap_count && !change->gap.end; i++)
        if (fits(linker.gaps[i], most, change->alignment))
            *linker.top = (change->gap = take_gap(i)).start;
    return true;
}

/* glibc's top is the one word of its data that the dlopen has raised to the end of a new block. */
static void find_top(struct tls_change *change, const struct list *extents) {
    size_t matches = 0;
    size_t found = 0;
    for (size_t i = 0; i < linker.count; i++)
        if (linker.words[i] > change->before[i] && list_has(extents, (void *)linker.words[i])) {
            matches++;
            found = i;
        }
    if (matches == 1) {
        linker.top = &linker.words[found];
        change->top = change->before[found];
    }
}

struct tls_span static_tls_end_open(struct tls_change *change, const struct list *extents) {
    if (change->before)
        find_top(change, extents);
    free(change->before);
    struct tls_span taken = {0};
    if (linker.top && (change->top || change->gap.end))
        taken = (struct tls_span){change->gap.end ? change->gap.start : change->top, *linker.top};
    if (linker.top && change->gap.end) {
        *linker.top = change->top;
        add_gap((struct tls_span){taken.end, change->gap.end});
    }
    unlock_linker();
    return taken;
}

void static_tls_begin_close(void) {
    lock_linker();
}

void static_tls_end_close(struct tls_span span) {
    add_gap(span);
    unlock_linker();
}
