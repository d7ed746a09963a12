/* A block's address tells which context owns it (heap/addresses.h). So each block goes back to its
 * owner's copy of libc, whoever frees it, and all other blocks go to the host's allocator. */
#include "allocation.h"

#include "base/lock.h"
#include "base/macros.h"
#include "berth.h"
#include "contain/heap/addresses.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/modules.h"
#include "copy.h"
#include "glibc/libc_locals.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "glibc/shelter.h"
#include "image/hook.h"
#include "image/module.h"
#include "image/shared.h"
#include "machine.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

/* Whether a pointer that no context owns may go to the host's allocator. A block of a context that
 * has gone may not, and is passed over. A context that passes a misaligned pointer, or one into the
 * stack, a module or libc, is stopped as crashed: the host's allocator could take that for a block
 * of its own, and be damaged. */
static bool may_be_hosts(void *block) {
    struct context *context = innermost_frame() ? innermost_frame()->context : NULL;
    uintptr_t address = (uintptr_t)block;
    if (address_was_owned(address) || !context || !context->containment || lock_is_mine() ||
        is_sheltered() || forks_held_off())
        return !address_was_owned(address);
    probe_stack();
    if (address % sizeof(void *) == 0 && !is_on_own_stack(block) &&
        !context_contains(context, address) && !is_in_system_library(address))
        return true;
    context->containment->crash(context, "it freed or resized what is no block", block);
    return false;
}

struct request {
    struct context *owner;
    void *block;
    size_t size;
};

static void free_block(void *argument) {
    const struct request *request = argument;
    OWN(request->owner, free)(request->block);
}

static void resize_block(void *argument) {
    struct request *request = argument;
    request->block = OWN(request->owner, realloc)(request->block, request->size);
}

static void measure_block(void *argument) {
    struct request *request = argument;
    request->size = OWN(request->owner, malloc_usable_size)(request->block);
}

/* Runs `function` in a frame of the block's owner, since that heap may be damaged, or locked by a
 * thread that has stopped. False if the owner has stopped or the call did not return. */
static bool ask_owner(void (*function)(void *), struct request *request) {
    if (libc_locals_current()->owner != request->owner->libc)
        return !request->owner->life.stop && guarded(request->owner, function, request);
    function(request);
    return true;
}

static void close_stream(void *argument) {
    struct request *request = argument;
    request->size = OWN(request->owner, fclose)(request->block) != 0;
}

int fclose_of_owner(struct context *owner, FILE *stream) {
    struct request request = {owner, stream};
    return ask_owner(close_stream, &request) && !request.size ? 0 : EOF;
}

void free_any(void *block) {
    struct request request = {address_owner((uintptr_t)block), block};
    if (request.owner)
        ask_owner(free_block, &request);
    else if (block && may_be_hosts(block))
        free(block);
}

void berth_free(void *block) {
    free_any(block);
}

void *realloc_any(void *block, size_t size) {
    struct request request = {address_owner((uintptr_t)block), block, size};
    if (request.owner)
        return ask_owner(resize_block, &request) ? request.block : NULL;
    return !block || may_be_hosts(block) ? realloc(block, size) : NULL;
}

size_t usable_size_any(void *block) {
    struct request request = {address_owner((uintptr_t)block), block};
    if (!request.owner)
        return address_was_owned((uintptr_t)block) ? 0 : malloc_usable_size(block);
    ask_owner(measure_block, &request);
    return request.size;
}

uintptr_t call_with_locals(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    if (libc_locals_current()->owner == context->libc)
        return hook_wrapped(call);
    struct member *member = context->life.stop ? NULL : member_of(context);
    if (!member) {
        errno = ENOMEM;
        return (uintptr_t)call->hook->detail;
    }
    struct libc_locals *before = libc_enter(context, member);
    uintptr_t result = hook_wrapped(call);
    libc_locals_switch(before);
    return result;
}

static bool is_callers(const struct wrapped_call *call) {
    return address_owner(call->arguments[0]) == call->caller->context;
}

static uintptr_t hook_free(const struct wrapped_call *call) {
    if (is_callers(call))
        return call_with_locals(call);
    free_any((void *)call->arguments[0]);
    return 0;
}

static uintptr_t hook_realloc(const struct wrapped_call *call) {
    if (!call->arguments[0] || is_callers(call))
        return call_with_locals(call);
    return (uintptr_t)realloc_any((void *)call->arguments[0], call->arguments[1]);
}

static uintptr_t hook_usable_size(const struct wrapped_call *call) {
    return is_callers(call) ? hook_wrapped(call) : usable_size_any((void *)call->arguments[0]);
}

static any_function cxx_function(const char *name) {
    struct shared *library = NULL;
    bool is_loaded = shared_find("libstdc++.so.6", &library) == BERTH_OK && library;
    return is_loaded ? as_function(shared_symbol(library, name, NULL)) : NULL;
}

/* A shared libstdc++ has one handler for the process. It counts only if it is this context's, since
 * another's may have been unloaded. */
static any_function new_handler(const struct context *context) {
    any_function get = cxx_function("_ZSt15get_new_handlerv");
    any_function handler = get ? ((any_function(*)(void))get)() : NULL;
    return context_contains(context, (uintptr_t)handler) ? handler : NULL;
}

/* A private libstdc++ has its own operator new, which calls the copy's malloc. These two hooks
 * replace that of a shared libstdc++, which would allocate from the host's heap. This one calls no
 * handler, since C cannot catch what that may throw. */
static void *hook_new_or_null(const struct module *caller, size_t size) {
    return OWN(caller->context, malloc)(size);
}

static void *hook_new(const struct module *caller, size_t size) {
    void *block = NULL;
    while (!(block = hook_new_or_null(caller, size))) {
        any_function handler = new_handler(caller->context);
        if (!handler && !(handler = cxx_function("_ZSt17__throw_bad_allocv")))
            abort();
        handler();
    }
    return block;
}

/* The host may have replaced operator new with something that free() does not undo. */
void delete_any(void *block) {
    static _Atomic(void *) hosts;
    bool is_hosts = block && !address_was_owned((uintptr_t)block);
    if (is_hosts && !hosts)
        hosts = host_symbol("_ZdlPv", NULL);
    if (is_hosts && hosts != NULL)
        ((void (*)(void *))as_function(hosts))(block);
    else
        free_any(block);
}

/* `detail` is what the function returns when it fails. */
#define ALLOCATING(symbol, failure)                                                                \
    WRAPPING(symbol, call_with_locals, .flags = HOOK_WHEN_OUTSIDE, .detail = (failure))

void allocation_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        ALLOCATING("malloc", 0),
        ALLOCATING("calloc", 0),
        ALLOCATING("memalign", 0),
        ALLOCATING("aligned_alloc", 0),
        ALLOCATING("posix_memalign", ENOMEM),
        ALLOCATING("valloc", 0),
        ALLOCATING("pvalloc", 0),
        WRAPPING("free", hook_free, .flags = HOOK_WHEN_FOREIGN),
        WRAPPING("realloc", hook_realloc, .flags = HOOK_WHEN_FOREIGN),
        WRAPPING("malloc_usable_size", hook_usable_size, .flags = HOOK_WHEN_FOREIGN),
        PLAIN("free_sized", free_any),
        PLAIN("free_aligned_sized", free_any),
        PASSING("_Znwm", hook_new),
        PASSING("_Znam", hook_new),
        PASSING("_ZnwmRKSt9nothrow_t", hook_new_or_null),
        PASSING("_ZnamRKSt9nothrow_t", hook_new_or_null),
        PLAIN("_ZdlPv", delete_any),
        PLAIN("_ZdlPvm", delete_any),
        PLAIN("_ZdaPv", delete_any),
        PLAIN("_ZdaPvm", delete_any),
    };
    hooks_add(table, rows, COUNT(rows));
}
