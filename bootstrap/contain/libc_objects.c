#include "libc_objects.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "context/context.h"
#include "context/resource.h"
#include "glibc/streams.h"
#include "image/hook.h"

#include <errno.h>
#include <iconv.h>
#include <nl_types.h>
#include <stdlib.h>

static struct list *objects_of(const struct context *context) {
    return resource_state(context, &libc_object_resource);
}

bool libc_object_add(struct context *context, struct libc_object object) {
    struct libc_object *copy = malloc(sizeof *copy);
    if (copy)
        *copy = object;
    if (locked_push_owned(objects_of(context), copy))
        return true;
    object.kind->discard(context, &object);
    errno = ENOMEM;
    return false;
}

static struct libc_object *take_locked(const struct context *context, const void *key) {
    for (size_t i = context->containment ? objects_of(context)->count : 0; i--;) {
        struct libc_object *object = objects_of(context)->items[i];
        if (object->key == key) {
            list_remove(objects_of(context), object);
            return object;
        }
    }
    return NULL;
}

bool libc_object_take(struct context *context, const void *key, struct libc_object *out) {
    lock();
    struct libc_object *object = take_locked(context, key);
    for (context = TAILQ_FIRST(all_contexts()); context && !object;
         context = TAILQ_NEXT(context, in_process))
        object = take_locked(context, key);
    unlock();
    if (object)
        *out = *object;
    free(object);
    return object != NULL;
}

/* A stream over the context's own functions can be flushed only while those can run. Its threads
 * may be closing any stream, which libc's list guards against and this one does not. */
static bool flush_all(struct context *context) {
    lock();
    bool has_functions = false;
    for (size_t i = 0; i < objects_of(context)->count; i++)
        has_functions |=
            ((struct libc_object *)objects_of(context)->items[i])->kind->calls_the_context;
    unlock();
    if (has_functions && !context->life.stop)
        streams_flush();
    return true;
}

static void discard_all(struct context *context) {
    for (void *item; locked_pop(objects_of(context), &item); free(item))
        ((struct libc_object *)item)->kind->discard(context, item);
}

const struct resource libc_object_resource = {RESOURCE_STATE(struct list), .is_contained = true,
                                              .end_threads = flush_all, .undo = discard_all};

static void discard_converter(struct context *context, struct libc_object *object) {
    (void)context;
    iconv_close(object->key);
}

static void discard_catalog(struct context *context, struct libc_object *object) {
    (void)context;
    catclose(object->key);
}

static const struct libc_object_kind kinds[] = {{discard_converter}, {discard_catalog}};

/* Both fail with -1. `detail` is the kind. */
static uintptr_t hook_open(const struct wrapped_call *call) {
    uintptr_t key = hook_wrapped(call);
    bool is_added = key != UINTPTR_MAX &&
                    libc_object_add(call->caller->context,
                                    (struct libc_object){&kinds[call->hook->detail], (void *)key});
    return is_added ? key : UINTPTR_MAX;
}

static uintptr_t hook_close(const struct wrapped_call *call) {
    libc_object_take(call->caller->context, (void *)call->arguments[0], &(struct libc_object){0});
    return hook_wrapped(call);
}

const struct hook libc_object_hooks[] = {
    WRAPPING("iconv_open", hook_open, .detail = 0),
    WRAPPING("iconv_close", hook_close),
    WRAPPING("catopen", hook_open, .detail = 1),
    WRAPPING("catclose", hook_close),
    {0},
};
