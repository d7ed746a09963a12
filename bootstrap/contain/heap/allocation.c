#include "allocation.h"

#include "arena.h"
#include "base/macros.h"
#include "contain/stop/crashes.h"
#include "contain/stop/safe_points.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "glibc/libraries.h"
#include "glibc/shelter.h"
#include "heap.h"
#include "image/hook.h"
#include "image/module.h"
#include "image/shared.h"
#include "machine.h"
#include "regions.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static void on_fault(struct heap *heap, const char *what, const void *address) {
    context_crash(
        CONTAINER_OF((char *)heap - heap_resource.slot->offset, struct context, resource_states),
        what, address);
}

void heap_begin(struct context *context, size_t limit) {
    *heap_of(context) = (struct heap){.budget.limit = limit, .fault = on_fault};
}

static void clear(struct context *context) {
    heap_clear(heap_of(context));
}

const struct resource heap_resource = {RESOURCE_STATE(struct heap), .is_contained = true,
                                       .free = clear, .reset = clear};

/* The host's allocator would take some of these for blocks of its own, and be damaged. */
static OUT_OF_LINE bool may_be_hosts(void *block) {
    struct context *context = innermost_frame() ? innermost_frame()->context : NULL;
    if (!context || !context->containment || is_in_berths_work())
        return true;
    probe_stack();
    if ((uintptr_t)block % sizeof(void *) == 0 && !is_on_own_stack(block) &&
        !context_contains(context, (uintptr_t)block) && !is_in_system_library((uintptr_t)block))
        return true;
    context_crash(context, "it freed or resized what is no block", block);
    return false;
}

void free_any(void *block) {
    struct region *region = region_at(block);
    if (region)
        heap_free(region, block);
    else if (block && may_be_hosts(block))
        free(block);
}

void berth_free(void *block) {
    free_any(block);
}

void *realloc_any(void *block, size_t size) {
    struct region *region = region_at(block);
    if (!region)
        return !block || may_be_hosts(block) ? realloc(block, size) : NULL;
    if (size)
        return heap_reallocate(region, block, size);
    heap_free(region, block);
    return NULL;
}

size_t usable_size_any(void *block) {
    struct region *region = region_at(block);
    return region ? heap_block_size(region, block) : malloc_usable_size(block);
}

void *heap_adopt(struct heap *heap, void *block) {
    if (!block || region_at(block))
        return block;
    size_t size = malloc_usable_size(block);
    void *copy = heap_allocate(heap, size);
    if (copy)
        memcpy(copy, block, size);
    free(block);
    return copy;
}

static void *hook_malloc(const struct module *caller, size_t size) {
    return heap_allocate(heap_of(caller->context), size);
}

static void *hook_calloc(const struct module *caller, size_t count, size_t size) {
    return heap_allocate_zeroed(heap_of(caller->context), product(count, size));
}

static void *hook_realloc(const struct module *caller, void *block, size_t size) {
    return block ? realloc_any(block, size) : hook_malloc(caller, size);
}

static void *hook_reallocarray(const struct module *caller, void *block, size_t count,
                               size_t size) {
    return hook_realloc(caller, block, product(count, size));
}

/* As glibc does, it rounds an alignment up to a power of two. */
static void *hook_memalign(const struct module *caller, size_t alignment, size_t size) {
    size_t power = 1;
    while (power && power < alignment)
        power <<= 1;
    if (power)
        return heap_allocate_aligned(heap_of(caller->context), power, size);
    errno = EINVAL;
    return NULL;
}

static int hook_posix_memalign(const struct module *caller, void **out, size_t alignment,
                               size_t size) {
    if (alignment < sizeof(void *) || (alignment & (alignment - 1)))
        return EINVAL;
    void *block = hook_memalign(caller, alignment, size);
    if (block)
        *out = block;
    return block ? 0 : ENOMEM;
}

/* Such a block is whole pages, so this serves for pvalloc too. */
static void *hook_valloc(const struct module *caller, size_t size) {
    return hook_memalign(caller, PAGE_BYTES, size);
}

/* A private libstdc++ has its own operator new, which calls malloc. These are for a shared one. */
static void *or_throw(void *block) {
    struct shared *library = NULL;
    if (!block && shared_find("libstdc++.so.6", &library) == BERTH_OK && library)
        as_function(shared_symbol(library, "_ZSt17__throw_bad_allocv", NULL))();
    if (!block)
        abort();
    return block;
}

static void *hook_new(const struct module *caller, size_t size) {
    return or_throw(hook_malloc(caller, size));
}

/* The host may have replaced operator new with something that free() does not undo. */
void delete_any(void *block) {
    static _Atomic(void *) hosts;
    bool is_hosts = block && !region_at(block);
    if (is_hosts && !hosts)
        hosts = host_symbol("_ZdlPv", NULL);
    if (is_hosts && hosts != NULL)
        ((void (*)(void *))as_function(hosts))(block);
    else
        free_any(block);
}

void allocation_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PASSING("malloc", hook_malloc),
        PASSING("__libc_malloc", hook_malloc),
        PASSING("calloc", hook_calloc),
        PASSING("__libc_calloc", hook_calloc),
        PASSING("realloc", hook_realloc),
        PASSING("__libc_realloc", hook_realloc),
        PASSING("reallocarray", hook_reallocarray),
        PASSING("memalign", hook_memalign),
        PASSING("__libc_memalign", hook_memalign),
        PASSING("aligned_alloc", hook_memalign),
        PASSING("posix_memalign", hook_posix_memalign),
        PASSING("valloc", hook_valloc),
        PASSING("pvalloc", hook_valloc),
        PLAIN("free", free_any),
        PLAIN("__libc_free", free_any),
        PLAIN("cfree", free_any),
        PLAIN("free_sized", free_any),
        PLAIN("free_aligned_sized", free_any),
        PLAIN("malloc_usable_size", usable_size_any),
        PASSING("_Znwm", hook_new),
        PASSING("_Znam", hook_new),
        PASSING("_ZnwmRKSt9nothrow_t", hook_malloc),
        PASSING("_ZnamRKSt9nothrow_t", hook_malloc),
        PLAIN("_ZdlPv", delete_any),
        PLAIN("_ZdlPvm", delete_any),
        PLAIN("_ZdaPv", delete_any),
        PLAIN("_ZdaPvm", delete_any),
    };
    hooks_add(table, rows, COUNT(rows));
}
