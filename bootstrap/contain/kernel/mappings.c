#include "mappings.h"

#include "arch/pages.h"
#include "base/lock.h"
#include "base/macros.h"
#include "contain/checkpoint/checkpoint.h"
#include "contain/checkpoint/saved_memory.h"
#include "contain/heap/allocation.h"
#include "contain/heap/budget.h"
#include "contain/heap/regions.h"
#include "contain/heap/spans.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"
#include "machine.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

struct mappings *mappings_of(const struct context *context) {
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
    struct mapping mapping = {
        0, page_up(size), access, flags & MAP_ANONYMOUS, flags & MAP_SHARED, access & PROT_WRITE};
    if (flags & MAP_FIXED)
        memory_disturb(context, (uintptr_t)wanted, (uintptr_t)wanted + mapping.end, true);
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
    int result = is_allowed(&change) ? memory_unmap(context, (uintptr_t)start, stop) : -1;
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
    memory_disturb(context, (uintptr_t)start, stop, false);
    int result = is_allowed(&change) ? mprotect(start, size, access) : -1;
    for (size_t i = result == 0 && size ? spans_isolate(change.spans, (uintptr_t)start, stop)
                                        : SIZE_MAX;
         i < change.spans->count && change.spans->items[i].start < stop; i++) {
        change.spans->items[i].access = access;
        change.spans->items[i].was_writable |= (access & PROT_WRITE) != 0;
    }
    end(change, result == 0);
    return result;
}

/* The anonymous mapping that begins a range, if a checkpoint has pages in that range. */
static bool find_saved(struct context *context, uintptr_t start, size_t size, struct mapping *out) {
    mappings_lock(context);
    const struct spans *spans = &mappings_of(context)->spans;
    size_t at = spans_find(spans, start);
    bool is_own = at < spans->count && spans->items[at].start <= start;
    *out = is_own ? spans->items[at]
                  : (struct mapping){start, start + size, PROT_READ | PROT_WRITE, true};
    bool is_saved = memory_is_saved(context, start, start + size);
    mappings_unlock(context);
    return is_saved && out->is_anonymous && !out->is_shared;
}

/* Saved pages lie in the checkpoint's file, where a mapping can neither grow nor move. */
static void *remap_by_copying(struct context *context, struct mapping old, size_t size, int flags,
                              void *wanted) {
    size_t old_size = old.end - old.start;
    if (size <= old_size && !(flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)))
        return size < old_size && unmap(context, (void *)(old.start + size), old_size - size) != 0
                   ? MAP_FAILED
                   : (void *)old.start;
    errno = ENOMEM;
    void *moved =
        flags & MREMAP_MAYMOVE
            ? map(context, flags & MREMAP_FIXED ? wanted : NULL, size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | (flags & MREMAP_FIXED ? MAP_FIXED : 0), -1, 0)
            : MAP_FAILED;
    if (moved == MAP_FAILED)
        return moved;
    protect(context, (void *)old.start, old_size, PROT_READ);
    memcpy(moved, (void *)old.start, size < old_size ? size : old_size);
    protect(context, moved, size, old.access);
    if (flags & MREMAP_DONTUNMAP)
        map(context, (void *)old.start, old_size, old.access,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    else
        unmap(context, (void *)old.start, old_size);
    return moved;
}

/* There, too, a page that is given up would come back as the checkpoint's, and not as zeros. */
static int advise(struct context *context, uintptr_t start, size_t size, int advice) {
    struct mapping mapping;
    uintptr_t stop = start + page_up(size);
    bool gives_up = (advice == MADV_DONTNEED || advice == MADV_FREE) && start % PAGE_BYTES == 0;
    if (gives_up && memory_has_left_its_file(context, start, stop)) {
        errno = EINVAL;
        return -1;
    }
    for (; gives_up && start < stop && find_saved(context, start, stop - start, &mapping);
         start = mapping.end) {
        size = (mapping.end < stop ? mapping.end : stop) - start;
        if (region_at((void *)start) || context_contains(context, start))
            memset((void *)start, 0, size);
        else if (map(context, (void *)start, size, mapping.access,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
            return -1;
    }
    return start < stop ? madvise((void *)start, stop - start, advice) : 0;
}

static void *remap(struct context *context, void *old, size_t old_size, size_t size, int flags,
                   void *wanted) {
    struct mapping saved;
    if (page_up(size) > page_up(old_size) &&
        memory_has_left_its_file(context, (uintptr_t)old, (uintptr_t)old + old_size)) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    if (size && find_saved(context, (uintptr_t)old, old_size, &saved))
        return remap_by_copying(
            context,
            (struct mapping){(uintptr_t)old, (uintptr_t)old + page_up(old_size), saved.access},
            page_up(size), flags, wanted);
    struct change change = begin(context);
    if (memory_is_saved(context, (uintptr_t)old, (uintptr_t)old + old_size))
        checkpoint_lose(context, "its code has moved or resized a mapping of a file");
    if (flags & MREMAP_FIXED)
        memory_disturb(context, (uintptr_t)wanted, (uintptr_t)wanted + size, true);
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
    else if (number == SYS_madvise)
        *result = advise(context, a[0], a[1], (int)a[2]);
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
    struct program_break *own = &mappings_of(caller->context)->program_break;
    for (size_t size = MOST; !own->start && size >= LEAST; size /= 4) {
        void *start =
            map(caller->context, NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        own->start = own->now = start == MAP_FAILED ? 0 : (uintptr_t)start;
        own->end = own->start + size;
    }
    uintptr_t old = own->now;
    uintptr_t wanted = old + (uintptr_t)more;
    uintptr_t low = page_up(more < 0 ? wanted : old);
    size_t size = page_up(more < 0 ? old : wanted) - low;
    if (!old || wanted < own->start || wanted > own->end ||
        (size &&
         map(caller->context, (void *)low, size, more < 0 ? PROT_NONE : PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)) {
        errno = ENOMEM;
        return (void *)-1;
    }
    own->now = wanted;
    return (void *)old;
}

static int hook_brk(const struct module *caller, char *wanted) {
    char *now = hook_sbrk(caller, 0);
    return now == (char *)-1 || hook_sbrk(caller, wanted - now) == (void *)-1 ? -1 : 0;
}

void mapping_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WRAPPING("mmap", hook_call, .detail = SYS_mmap),
        WRAPPING("mmap64", hook_call, .detail = SYS_mmap),
        WRAPPING("munmap", hook_call, .detail = SYS_munmap),
        WRAPPING("mprotect", hook_call, .detail = SYS_mprotect),
        WRAPPING("mremap", hook_call, .detail = SYS_mremap),
        WRAPPING("madvise", hook_call, .detail = SYS_madvise),
        PASSING("sbrk", hook_sbrk),
        PASSING("brk", hook_brk),
    };
    hooks_add(table, rows, COUNT(rows));
}

static void unmap_all(struct context *context) {
    struct spans *spans = &mappings_of(context)->spans;
    for (size_t i = 0; i < spans->count; i++)
        munmap((void *)spans->items[i].start, spans->items[i].end - spans->items[i].start);
    spans_free(spans);
}

const struct resource mapping_resource = {RESOURCE_STATE(struct mappings), .is_contained = true,
                                          .free = unmap_all};
