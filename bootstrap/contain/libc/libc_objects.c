#include "libc_objects.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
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

static struct libc_object take_locked(const struct context *context, const void *key) {
    for (size_t i = context->containment ? objects_of(context)->count : 0; i--;) {
        struct libc_object *object = objects_of(context)->items[i];
        if (object->key != key)
            continue;
        struct libc_object taken = *object;
        object->is_closed = true;
        if (!taken.is_saved) {
            list_remove(objects_of(context), object);
            free(object);
        }
        return taken;
    }
    return (struct libc_object){0};
}

struct libc_object libc_object_take(struct context *context, const void *key) {
    lock();
    struct libc_object object = take_locked(context, key);
    for (context = TAILQ_FIRST(all_contexts()); context && !object.kind;
         context = TAILQ_NEXT(context, in_process))
        object = take_locked(context, key);
    unlock();
    return object;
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

static berth_status save_all(struct context *context, void **saved) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; !status && i < objects_of(context)->count; i++) {
        struct libc_object *object = objects_of(context)->items[i];
        if (object->kind->no_checkpoint)
            return fail(BERTH_INVALID, "it has %s", object->kind->no_checkpoint);
        status = object->kind->save && !object->is_closed ? object->kind->save(object) : BERTH_OK;
    }
    return status ? status : save_bytes(saved, &objects_of(context)->count, sizeof(size_t));
}

static void discard_one(struct context *context, struct libc_object *object) {
    locked_remove(objects_of(context), object);
    object->kind->discard(context, object);
    free(object);
}

static void keep_all(struct context *context, void *saved) {
    for (size_t i = objects_of(context)->count; i--;) {
        struct libc_object *object = objects_of(context)->items[i];
        object->is_saved = saved != NULL;
        object->saved_state = object->state;
        if (object->is_closed)
            discard_one(context, object);
    }
}

static berth_status restore_all(struct context *context, void *saved) {
    (void)saved;
    for (size_t i = objects_of(context)->count; i--;) {
        struct libc_object *object = objects_of(context)->items[i];
        if (object->is_saved && object->kind->restore)
            object->kind->restore(context, object);
        if (object->is_saved)
            object->is_closed = false;
        else
            discard_one(context, object);
    }
    return BERTH_OK;
}

const struct resource libc_object_resource = {
    RESOURCE_STATE(struct list), .is_contained = true, .end_threads = flush_all,
    .undo = discard_all,         .save = save_all,     .keep = keep_all,
    .restore = restore_all};

static void discard_converter(struct context *context, struct libc_object *object) {
    (void)context;
    iconv_close(object->key);
}

static void discard_catalog(struct context *context, struct libc_object *object) {
    (void)context;
    catclose(object->key);
}

static void rewind_converter(struct context *context, struct libc_object *object) {
    (void)context;
    iconv(object->key, NULL, NULL, NULL, NULL);
}

static const struct libc_object_kind kinds[] = {{discard_converter, .restore = rewind_converter},
                                                {discard_catalog}};

/* Both fail with -1. `detail` is the kind. */
static uintptr_t hook_open(const struct wrapped_call *call) {
    uintptr_t key = hook_wrapped(call);
    bool is_added = key != UINTPTR_MAX &&
                    libc_object_add(call->caller->context,
                                    (struct libc_object){&kinds[call->hook->detail], (void *)key});
    return is_added ? key : UINTPTR_MAX;
}

static uintptr_t hook_close(const struct wrapped_call *call) {
    return libc_object_take(call->caller->context, (void *)call->arguments[0]).is_saved
               ? 0
               : hook_wrapped(call);
}

void libc_object_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WRAPPING("iconv_open", hook_open, .detail = 0),
        WRAPPING("iconv_close", hook_close),
        WRAPPING("catopen", hook_open, .detail = 1),
        WRAPPING("catclose", hook_close),
    };
    hooks_add(table, rows, COUNT(rows));
}
