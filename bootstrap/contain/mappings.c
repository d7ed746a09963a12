#include "mappings.h"

#include "allocation.h"
#include "arch/pages.h"
#include "base/lock.h"
#include "budget.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"
#include "regions.h"
#include "spans.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

struct mappings {
    pthread_mutex_t lock;
    struct spans spans;
    /* What stands in for the program's break. */
    uintptr_t data_start;
    uintptr_t data_break;
    uintptr_t data_end;
};

static struct mappings *mappings_of(const struct context *context) {
    return resource_state(context, &mapping_resource);
}

void mappings_lock(struct context *context) {
    forks_hold_off();
    pthread_mutex_lock(&mappings_of(context)->lock);
}

void mappings_unlock(struct context *context) {
    pthread_mutex_unlock(&mappings_of(context)->lock);
    forks_allow();
}

/* The anonymous bytes in a range that can be written, or that could be with `more_access`. */
static size_t charge_for(const struct spans *spans, uintptr_t start, uintptr_t end,
                         int more_access) {
    size_t size = 0;
    for (size_t i = spans_find(spans, start); i < spans->count && spans->items[i].start < end;
         i++) {
        const struct mapping *each = &spans->items[i];
        if (each->is_anonymous && ((each->access | more_access) & PROT_WRITE))
            size +=
                (each->end < end ? each->end : end) - (each->start > start ? each->start : start);
    }
    return size;
}

/* One change, during which the budget has the larger of what was charged and what will be. */
struct change {
    struct context *context;
    struct spans *spans;
    size_t before;
    size_t after;
};

static struct change begin(struct context *context) {
    mappings_lock(context);
    return (struct change){context, &mappings_of(context)->spans};
}

static bool is_allowed(struct change *change) {
    bool allowed = spans_reserve(change->spans, 3) &&
                   (change->after <= change->before ||
                    budget_take(&heap_of(change->context)->budget, change->after - change->before));
    change->after = allowed ? change->after : change->before;
    return allowed;
}

static void end(struct change change, bool is_made) {
    struct budget *budget = &heap_of(change.context)->budget;
    size_t larger = change.after > change.before ? change.after : change.before;
    budget_give(budget, larger - (is_made ? change.after : change.before));
    budget_note_peak(budget);
    mappings_unlock(change.context);
}

/* Pages that it has put over its own modules or heap go with those. */
static void record(struct change *change, struct mapping mapping) {
    if (region_at((void *)mapping.start) || context_contains(change->context, mapping.start)) {
        budget_give(&heap_of(change->context)->budget, change->after);
        change->before = change->after = 0;
    } else {
        spans_add(change->spans, mapping);
    }
}

static void *map(struct context *context, void *wanted, size_t size, int access, int flags,
                 int file, off_t offset) {
    struct change change = begin(context);
    struct mapping mapping = {0, page_up(size), access, flags & MAP_ANONYMOUS, flags & MAP_SHARED};
    change.before = flags & MAP_FIXED ? charge_for(change.spans, (uintptr_t)wanted,
                                                   (uintptr_t)wanted + mapping.end, 0)
                                      : 0;
    change.after = mapping.is_anonymous && (access & PROT_WRITE) ? mapping.end : 0;
    void *start =
        is_allowed(&change) ? mmap(wanted, size, access, flags, file, offset) : MAP_FAILED;
    mapping.end += mapping.start = (uintptr_t)start;
    if (start != MAP_FAILED)
        record(&change, mapping);
    end(change, start != MAP_FAILED);
    return start;
}

static int unmap(struct context *context, void *start, size_t size) {
    struct change change = begin(context);
    uintptr_t stop = (uintptr_t)start + page_up(size);
    change.before = charge_for(change.spans, (uintptr_t)start, stop, 0);
    int result = is_allowed(&change) ? munmap(start, size) : -1;
    if (result == 0)
        spans_remove(change.spans, (uintptr_t)start, stop);
    end(change, result == 0);
    return result;
}

static int protect(struct context *context, void *start, size_t size, int access) {
    struct change change = begin(context);
    uintptr_t stop = (uintptr_t)start + page_up(size);
    change.before = charge_for(change.spans, (uintptr_t)start, stop, 0);
    change.after =
        access & PROT_WRITE ? charge_for(change.spans, (uintptr_t)start, stop, PROT_WRITE) : 0;
    int result = is_allowed(&change) ? mprotect(start, size, access) : -1;
    for (size_t i = result == 0 && size ? spans_isolate(change.spans, (uintptr_t)start, stop)
                                        : SIZE_MAX;
         i < change.spans->count && change.spans->items[i].start < stop; i++)
        change.spans->items[i].access = access;
    end(change, result == 0);
    return result;
}

static void *remap(struct context *context, void *old, size_t old_size, size_t size, int flags,
                   void *wanted) {
    struct change change = begin(context);
    size_t at = spans_find(change.spans, (uintptr_t)old);
    bool is_own = at < change.spans->count && change.spans->items[at].start <= (uintptr_t)old;
    struct mapping mapping = is_own ? change.spans->items[at] : (struct mapping){0};
    uintptr_t old_end = (uintptr_t)old + (flags & MREMAP_DONTUNMAP ? 0 : page_up(old_size));
    change.before =
        charge_for(change.spans, (uintptr_t)old, old_end, 0) +
        (is_own && (flags & MREMAP_FIXED)
             ? charge_for(change.spans, (uintptr_t)wanted, (uintptr_t)wanted + page_up(size), 0)
             : 0);
    change.after = mapping.is_anonymous && (mapping.access & PROT_WRITE) ? page_up(size) : 0;
    void *start = is_allowed(&change) ? mremap(old, old_size, size, flags, wanted) : MAP_FAILED;
    mapping.start = (uintptr_t)start;
    mapping.end = mapping.start + page_up(size);
    if (start != MAP_FAILED && is_own) {
        spans_remove(change.spans, (uintptr_t)old, old_end);
        record(&change, mapping);
    }
    end(change, start != MAP_FAILED);
    return start;
}

bool mappings_take_call(struct context *context, long number, const uintptr_t arguments[6],
                        long *result) {
    const uintptr_t *a = arguments;
    if (number == SYS_mmap)
        *result =
            (long)map(context, (void *)a[0], a[1], (int)a[2], (int)a[3], (int)a[4], (off_t)a[5]);
    else if (number == SYS_munmap)
        *result = unmap(context, (void *)a[0], a[1]);
    else if (number == SYS_mprotect)
        *result = protect(context, (void *)a[0], a[1], (int)a[2]);
    else if (number == SYS_mremap)
        *result = (long)remap(context, (void *)a[0], a[1], a[2], (int)a[3], (void *)a[4]);
    else
        return false;
    return true;
}

/* `detail` is the system call. */
static uintptr_t hook_call(const struct wrapped_call *call) {
    long result = 0;
    mappings_take_call(call->caller->context, call->hook->detail, call->arguments, &result);
    return (uintptr_t)result;
}

/* The real break is the host's allocator's. As in libc, this is not for several threads at once. */
static void *hook_sbrk(const struct module *caller, intptr_t more) {
    enum {
        MOST = 1 << 30,
        LEAST = 16 << 20
    };
    struct mappings *own = mappings_of(caller->context);
    for (size_t size = MOST; !own->data_start && size >= LEAST; size /= 4) {
        void *start =
            map(caller->context, NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        own->data_start = own->data_break = start == MAP_FAILED ? 0 : (uintptr_t)start;
        own->data_end = own->data_start + size;
    }
    uintptr_t old = own->data_break;
    uintptr_t wanted = old + (uintptr_t)more;
    uintptr_t low = page_up(more < 0 ? wanted : old);
    size_t size = page_up(more < 0 ? old : wanted) - low;
    if (!old || wanted < own->data_start || wanted > own->data_end ||
        (size &&
         map(caller->context, (void *)low, size, more < 0 ? PROT_NONE : PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)) {
        errno = ENOMEM;
        return (void *)-1;
    }
    own->data_break = wanted;
    return (void *)old;
}

static int hook_brk(const struct module *caller, char *wanted) {
    char *now = hook_sbrk(caller, 0);
    return now == (char *)-1 || hook_sbrk(caller, wanted - now) == (void *)-1 ? -1 : 0;
}

const struct hook mapping_hooks[] = {
    WRAPPING("mmap", hook_call, .detail = SYS_mmap),
    WRAPPING("mmap64", hook_call, .detail = SYS_mmap),
    WRAPPING("munmap", hook_call, .detail = SYS_munmap),
    WRAPPING("mprotect", hook_call, .detail = SYS_mprotect),
    WRAPPING("mremap", hook_call, .detail = SYS_mremap),
    PASSING("sbrk", hook_sbrk),
    PASSING("brk", hook_brk),
    {0},
};

static void unmap_all(struct context *context) {
    struct spans *spans = &mappings_of(context)->spans;
    for (size_t i = 0; i < spans->count; i++)
        munmap((void *)spans->items[i].start, spans->items[i].end - spans->items[i].start);
    spans_free(spans);
}

const struct resource mapping_resource = {RESOURCE_STATE(struct mappings), .is_contained = true,
                                          .free = unmap_all};
