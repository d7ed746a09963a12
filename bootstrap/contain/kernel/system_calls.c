#include "system_calls.h"

#include "arch/calls.h"
#include "arch/pages.h"
#include "arch/system_calls.h"
#include "arch/thunk.h"
#include "base/error.h"
#include "base/list.h"
#include "base/macros.h"
#include "contain/stop/visitors.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "descriptors.h"
#include "elf/file.h"
#include "image/hook.h"
#include "image/image.h"
#include "image/module.h"
#include "machine.h"
#include "mappings.h"
#include "object/object.h"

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

void system_call_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        VARIADIC("syscall", hook_syscall, .flags = HOOK_LEAVES_NOTHING),
    };
    hooks_add(table, rows, COUNT(rows));
}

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

size_t system_calls_room(struct object *object) {
    const struct list *places = places_in(object);
    return places ? places->count * DIVERSION_SIZE : SIZE_MAX;
}

/* It stays code meanwhile, so a system that forbids changing code refuses before any harm. */
static bool set_writable(const unsigned char *code, size_t size, bool is_writable) {
    uintptr_t start = page_down((uintptr_t)code);
    return mprotect((void *)start, page_up((uintptr_t)code + size) - start,
                    PROT_READ | PROT_EXEC | (is_writable ? PROT_WRITE : 0)) == 0;
}

static bool divert_place(unsigned char *place, unsigned char *diversion,
                         const struct system_call_handler *handler) {
    return set_writable(place, 8, true) && system_call_divert(place, diversion, effects, handler) &&
           set_writable(place, 8, false);
}

static berth_status divert_module(const struct system_call_handler *handler,
                                  struct module *module) {
    const struct list *places = module->object->system_calls;
    unsigned char *base = (unsigned char *)module->base;
    unsigned char *diversions = base + module->image->spare;
    size_t size = places->count * DIVERSION_SIZE;
    bool whole = !size || set_writable(diversions, size, true);
    for (size_t i = 0; whole && i < places->count; i++)
        whole = divert_place(base + (uintptr_t)places->items[i], diversions + i * DIVERSION_SIZE,
                             handler);
    if (whole && (!size || set_writable(diversions, size, false)))
        return BERTH_OK;
    return fail_system(
        "cannot contain %s: it makes system calls of its own, which cannot be diverted",
        module_path(module));
}

static berth_status divert_batch(struct context *context, const struct batch *batch) {
    struct system_call_handler *handler = resource_state(context, &system_call_resource);
    berth_status status = BERTH_OK;
    *handler = (struct system_call_handler){make_call, context};
    for (size_t i = 0; i < batch->job.fresh.count && !status; i++)
        status = divert_module(handler, batch->job.fresh.items[i]);
    return status;
}

const struct resource system_call_resource = {RESOURCE_STATE(struct system_call_handler),
                                              .is_contained = true, .linked = divert_batch};
