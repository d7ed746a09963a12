#include "system_calls.h"

#include "arch/calls.h"
#include "arch/pages.h"
#include "arch/system_calls.h"
#include "arch/thunk.h"
#include "base/error.h"
#include "base/list.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "descriptors.h"
#include "elf/file.h"
#include "image/hook.h"
#include "image/module.h"
#include "machine.h"
#include "mappings.h"
#include "object/object.h"
#include "visitors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum effect {
    NO_EFFECT,
    OPENS,
    OPENS_PAIR_FIRST, /* in the array that is its first argument */
    OPENS_PAIR_FOURTH,
    MAY_COPY,
    CLOSES,
    EXITS
};

static const unsigned char effects[SYSTEM_CALL_NUMBERS] = {
    [SYS_openat] = OPENS,
    [SYS_openat2] = OPENS,
    [SYS_dup] = OPENS,
    [SYS_socket] = OPENS,
    [SYS_accept] = OPENS,
    [SYS_accept4] = OPENS,
    [SYS_epoll_create1] = OPENS,
    [SYS_eventfd2] = OPENS,
    [SYS_timerfd_create] = OPENS,
    [SYS_inotify_init1] = OPENS,
    [SYS_memfd_create] = OPENS,
    [SYS_pidfd_open] = OPENS,
    [SYS_userfaultfd] = OPENS,
    [SYS_perf_event_open] = OPENS,
    [SYS_io_uring_setup] = OPENS,
    [SYS_pipe2] = OPENS_PAIR_FIRST,
    [SYS_socketpair] = OPENS_PAIR_FOURTH,
    [SYS_fcntl] = MAY_COPY,
    [SYS_close] = CLOSES,
    [SYS_exit_group] = EXITS,
#ifdef SYS_open
    [SYS_open] = OPENS,
    [SYS_epoll_create] = OPENS,
    [SYS_pipe] = OPENS_PAIR_FIRST,
#endif
};

static void exit_context(void *code) {
    context_exit(NULL, (struct ending){(int)(uintptr_t)code & 0xff, .abrupt = true});
}

/* The caller's stack may be a goroutine's, with room for little. */
GENERAL_REGISTERS_ONLY static long make_call(void *context, long number,
                                             const uintptr_t arguments[6]) {
    enum effect effect = effects[number];
    struct frame *frame = innermost_frame();
    if (effect == EXITS && frame && frame->process == system_call(SYS_getpid, 0, 0, 0) &&
        visitor_spare_stack())
        call_on_stack(exit_context, (void *)arguments[0], visitor_spare_stack());
    if (effect == CLOSES)
        descriptor_disown((int)arguments[0]);
    if (frame)
        frame->is_waiting = true;
    long result = system_call_with(number, arguments);
    if (frame)
        frame->is_waiting = false;
    if (effect == OPENS ||
        (effect == MAY_COPY && (arguments[1] == F_DUPFD || arguments[1] == F_DUPFD_CLOEXEC)))
        descriptor_own(context, (int)result);
    for (size_t i = 0;
         (effect == OPENS_PAIR_FIRST || effect == OPENS_PAIR_FOURTH) && result == 0 && i < 2; i++)
        descriptor_own(context, ((const int *)arguments[effect == OPENS_PAIR_FIRST ? 0 : 3])[i]);
    return result;
}

static long hook_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                         uintptr_t e, uintptr_t f) {
    struct context *context = hook_caller()->context;
    const uintptr_t arguments[6] = {a, b, c, d, e, f};
    long result = 0;
    if (mappings_take_call(context, number, arguments, &result))
        return result;
    if ((unsigned long)number < SYSTEM_CALL_NUMBERS && effects[number]) {
        result = make_call(context, number, arguments);
    } else {
        set_waiting(true);
        result = system_call_with(number, arguments);
        set_waiting(false);
    }
    if ((unsigned long)result < (unsigned long)-PAGE_BYTES)
        return result;
    errno = (int)-result;
    return -1;
}

const struct hook system_call_hooks[] = {
    VARIADIC("syscall", hook_syscall, .flags = HOOK_LEAVES_NOTHING), {0}};

struct diversions {
    struct system_call_handler handler;
    struct list pages; /* each followed by its size */
};

static bool add_places(struct list *places, const struct elf *elf, const Elf64_Phdr *code) {
    const unsigned char *start = elf->bytes + code->p_offset;
    for (const unsigned char *at = start;
         (at = system_call_find(at, start + code->p_filesz, effects)); at += 7)
        if (!list_push(places, (void *)(code->p_vaddr + (size_t)(at - start))))
            return false;
    return true;
}

/* A file is searched once, for all its instances. */
static const struct list *places_in(struct object *object) {
    const struct elf *elf = &object->elf;
    struct list *places = object->system_calls ? NULL : calloc(1, sizeof *places);
    bool whole = places != NULL;
    for (const Elf64_Phdr *code = elf->segments; whole && code < elf->segments + elf->segment_count;
         code++)
        whole = code->p_type != PT_LOAD || !(code->p_flags & PF_X) || add_places(places, elf, code);
    if (places && !(whole && atomic_compare_exchange_strong(&object->system_calls,
                                                            &(struct list *){NULL}, places))) {
        list_free(places);
        free(places);
    }
    return object->system_calls;
}

/* A jump reaches 2 GiB, so free addresses are tried at growing distances below the module. */
static unsigned char *map_near(const struct module *module, size_t size) {
    for (uintptr_t distance = size; distance < (uintptr_t)1 << 30;
         distance = page_up(distance + distance / 8)) {
        void *pages = mmap((void *)(module->base - distance), size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (pages != MAP_FAILED)
            return pages;
        if (errno != EEXIST)
            break;
    }
    return NULL;
}

static bool divert_place(unsigned char *place, unsigned char *diversion,
                         const struct system_call_handler *handler) {
    void *start = (void *)page_down((uintptr_t)place);
    size_t size = page_up((uintptr_t)place + 8) - (uintptr_t)start;
    /* It stays code meanwhile, so a system that forbids changing code refuses before any harm. */
    if (mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    bool is_diverted = system_call_divert(place, diversion, effects, handler);
    return mprotect(start, size, PROT_READ | PROT_EXEC) == 0 && is_diverted;
}

static berth_status divert_module(struct diversions *own, struct module *module) {
    const struct list *places = places_in(module->object);
    if (!places || (places->count && !list_reserve(&own->pages, 2)))
        return fail_memory();
    size_t size = page_up(places->count * DIVERSION_SIZE);
    unsigned char *pages = size ? map_near(module, size) : NULL;
    bool whole = !size || pages;
    if (pages) {
        list_push(&own->pages, pages);
        list_push(&own->pages, (void *)size);
    }
    for (size_t i = 0; whole && i < places->count; i++)
        whole = divert_place((unsigned char *)module->base + (uintptr_t)places->items[i],
                             pages + i * DIVERSION_SIZE, &own->handler);
    if (whole && (!size || mprotect(pages, size, PROT_READ | PROT_EXEC) == 0))
        return BERTH_OK;
    return fail_system(
        "cannot contain %s: it makes system calls of its own, which cannot be diverted",
        module_path(module));
}

/* Loads in one context take turns, since its list of pages has no lock. */
static berth_status divert_batch(struct context *context, const struct batch *batch) {
    struct diversions *own = resource_state(context, &system_call_resource);
    berth_status status = BERTH_OK;
    mappings_lock(context);
    own->handler = (struct system_call_handler){make_call, context};
    for (size_t i = 0; i < batch->job.fresh.count && !status; i++)
        status = divert_module(own, batch->job.fresh.items[i]);
    mappings_unlock(context);
    return status;
}

static void unmap_pages(struct context *context) {
    struct list *pages =
        &((struct diversions *)resource_state(context, &system_call_resource))->pages;
    for (size_t i = 0; i < pages->count; i += 2)
        munmap(pages->items[i], (size_t)pages->items[i + 1]);
    list_free(pages);
}

const struct resource system_call_resource = {RESOURCE_STATE(struct diversions),
                                              .is_contained = true, .linked = divert_batch,
                                              .free = unmap_pages};
