/* Replaces one module's import of ffi_call with call_through. If the target lies in a context that
 * has a taker, the call goes through the taker's guarded pointer to the real ffi_call. Other
 * targets get no guard from here, and are remembered in a small cache. */
#include "ffi_calls.h"

#include "arch/pages.h"
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "contain/heap/addresses.h"
#include "context/context.h"
#include "context/handle.h"
#include "context/modules.h"
#include "ffi_words.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

typedef void ffi_caller(struct signature *signature, void *target, void *result, void **arguments);

/* A guarded pointer to the real ffi_call, which takes all calls to addresses in its context. */
struct taker {
    LIST_ENTRY(taker) link;
    struct context *context;
    berth_function pointer;
};

static LIST_HEAD(, taker) takers;
static struct link_map *diverted; /* the one module whose ffi_call is replaced */
static ffi_caller *real_call;
static struct list stub_pages;

/* A cache of targets that need no taker, so that most such calls need neither the lock nor a
 * search. Each address has one possible entry. */
static struct known {
    _Atomic(void *) foreign; /* it lies in no taker's context */
    _Atomic(void *) guarded; /* it is a guarded pointer */
} known[256] LARGE;

bool ffi_calls_note_stubs_locked(void *page) {
    return list_push(&stub_pages, page);
}

static struct known *entry_for(const void *target) {
    return &known[(uintptr_t)target / 16 % COUNT(known)];
}

/* An address that is cached as foreign may lie in a new taker's context, or in a module that has
 * been mapped where a library of the host's once was. */
static void forget_foreign_locked(void) {
    for (size_t i = 0; i < COUNT(known); i++)
        atomic_store_explicit(&known[i].foreign, NULL, memory_order_relaxed);
}

static berth_status note_new_modules(struct context *context, const struct batch *batch) {
    (void)context, (void)batch;
    lock();
    forget_foreign_locked();
    unlock();
    return BERTH_OK;
}

const struct resource ffi_call_resource = {NO_RESOURCE_STATE, .linked = note_new_modules,
                                           .reset = resource_keep_state};

/* The guarded pointer of the taker whose context has `target`. If there is none, it caches what the
 * target is, under the lock, so that it cannot undo forget_foreign_locked. */
static OUT_OF_LINE ffi_caller *caller_for(void *target) {
    const struct taker *taker = NULL;
    const struct context *owner = address_owner((uintptr_t)target);
    lock();
    LIST_FOREACH (taker, &takers, link)
        if (taker->context == owner || context_contains(taker->context, (uintptr_t)target))
            break;
    berth_function pointer = taker ? taker->pointer : NULL;
    if (!pointer && list_has(&stub_pages, (void *)page_down((uintptr_t)target)))
        entry_for(target)->guarded = target;
    else if (!pointer)
        entry_for(target)->foreign = target;
    unlock();
    return (ffi_caller *)pointer;
}

static OUT_OF_LINE void call_unknown(struct signature *signature, void *target, void *result,
                                     void **arguments) {
    ffi_caller *guarded_call = caller_for(target);
    /* A guarded call that fails writes no result, and the language may take the stale bytes for a
     * pointer. */
    if (guarded_call && result)
        memset(result, 0, signature->result_type->size);
    (guarded_call ? guarded_call : real_call)(signature, target, result, arguments);
}

static CALL_PATH void call_through(struct signature *signature, void *target, void *result,
                                   void **arguments) {
    const struct known *entry = entry_for(target);
    if (atomic_load_explicit(&entry->guarded, memory_order_relaxed) == target) {
        if (!call_with_words(signature, target, result, arguments))
            real_call(signature, target, result, arguments);
    } else if (atomic_load_explicit(&entry->foreign, memory_order_relaxed) == target)
        real_call(signature, target, result, arguments);
    else
        call_unknown(signature, target, result, arguments);
}

/* Diverts ffi_call in the module that contains the address `caller`. A process can have only one
 * such module. */
static berth_status divert(const void *caller) {
    static const struct diversion diversion = {"ffi_call", (any_function)call_through};
    Dl_info info;
    struct link_map *map = NULL;
    void *real = dladdr1(caller, &info, (void **)&map, RTLD_DL_LINKMAP)
                     ? quiet_lookup(map, "ffi_call", NULL)
                     : NULL;
    if (!real)
        return fail(BERTH_NOT_FOUND, "%p lies in no module that imports ffi_call", caller);
    lock();
    if (!diverted) {
        real_call = (ffi_caller *)as_function(real);
        diverted = link_map_divert(map, &diversion, 1) ? map : NULL;
    }
    const struct link_map *found = diverted;
    unlock();
    if (!found)
        return fail_system("cannot divert ffi_call");
    return found == map ? BERTH_OK : fail(BERTH_INVALID, "ffi_call is diverted for another module");
}

berth_status berth_context_ffi(berth_context *context, const void *caller, berth_handle *out) {
    if (!context || !out)
        return fail(BERTH_INVALID, "berth_context_ffi was given a NULL argument");
    *out = 0;
    berth_status status = divert(caller);
    return status ? status
                  : berth_context_resource(context, as_address((any_function)real_call), NULL, out);
}

berth_status ffi_calls_add_taker(berth_function pointer, berth_handle handle) {
    struct taker *taker = calloc(1, sizeof *taker);
    void *resource = taker ? berth_handle_enter(handle) : NULL;
    bool is_right =
        resource && resource == as_address((any_function)real_call) && handle_context(handle);
    if (is_right) {
        resource_use(handle_context(handle), &ffi_call_resource);
        lock();
        *taker = (struct taker){.context = handle_context(handle), pointer};
        taker->context->references++;
        LIST_INSERT_HEAD(&takers, taker, link);
        forget_foreign_locked();
        unlock();
    }
    if (resource)
        berth_handle_leave(handle);
    if (is_right)
        return BERTH_OK;
    berth_status status =
        taker ? fail(BERTH_INVALID, "the handle is not from berth_context_ffi") : fail_memory();
    free(taker);
    return status;
}

void ffi_calls_remove_taker(berth_function pointer) {
    struct taker *taker = NULL;
    lock();
    LIST_FOREACH (taker, &takers, link)
        if (taker->pointer == pointer)
            break;
    if (taker)
        LIST_REMOVE(taker, link);
    unlock();
    if (taker)
        context_release(taker->context);
    free(taker);
}
