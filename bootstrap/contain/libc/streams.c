/* A descriptor that the host has lent stays open, and one of the context's is closed with the rest.
 */
#include "streams.h"

#include "base/error.h"
#include "base/macros.h"
#include "contain/heap/allocation.h"
#include "contain/kernel/children.h"
#include "contain/kernel/descriptor_calls.h"
#include "contain/kernel/descriptors.h"
#include "context/context.h"
#include "context/frame.h"
#include "glibc/streams.h"
#include "growing_stream.h"
#include "hooks/streams.h"
#include "image/hook.h"
#include "image/module.h"
#include "libc_objects.h"

#include <errno.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

static void close_stream(FILE *stream) {
    forget_standard_stream(stream);
    __fpurge(stream);
    if (stream_number(stream) >= 0)
        stream_forget_number(stream);
    fclose(stream);
}

static void discard_lent(struct context *context, struct libc_object *object) {
    if (context->life.stop != STOPPED_BY_CRASH && __fwriting(object->key))
        fflush(object->key);
    close_stream(object->key);
}

/* The code may have closed its descriptor, and the number be somebody else's by now. */
static void discard_file(struct context *context, struct libc_object *object) {
    if (descriptor_is_own(context, stream_number(object->key)))
        discard_lent(context, object);
    else
        close_stream(object->key);
    if (object->child)
        waitpid(object->child, NULL, WNOHANG);
}

/* Its memory may be on a stack that is gone. */
static void discard_unflushed(struct context *context, struct libc_object *object) {
    (void)context;
    close_stream(object->key);
}

/* Once it is flushed, its descriptor's position is all that it has. */
static berth_status save_stream(struct libc_object *object) {
    FILE *stream = object->key;
    int number = stream_number(stream);
    object->state = stream_state_of(stream);
    if (object->child)
        return fail(BERTH_INVALID, "it has a stream from popen");
    if (fwide(stream, 0) <= 0 && stream_has_pushed_back(stream))
        return fail(BERTH_INVALID, "its stream on descriptor %d holds a character from ungetc",
                    number);
    if (fwide(stream, 0) > 0 || (stream_has_read_ahead(stream) && lseek(number, 0, SEEK_CUR) < 0))
        return fail(BERTH_INVALID,
                    "its stream on descriptor %d is wide, or has read ahead in a pipe", number);
    return fflush(stream) == 0 ? BERTH_OK : fail_system("cannot flush its descriptor %d", number);
}

static void restore_stream(struct context *context, struct libc_object *object) {
    if (context->life.stop != STOPPED_BY_CRASH && __fwriting(object->key) && !object->is_closed)
        fflush(object->key);
    stream_start_over(object->key, &object->saved_state);
}

static const struct libc_object_kind file_kind = {discard_file, .save = save_stream,
                                                  .restore = restore_stream};
static const struct libc_object_kind lent_kind = {discard_lent, .save = save_stream,
                                                  .restore = restore_stream};
static const struct libc_object_kind memory_kind = {discard_unflushed,
                                                    .no_checkpoint = "a stream in memory"};
static const struct libc_object_kind cookie_kind = {discard_unflushed, .calls_the_context = true,
                                                    .no_checkpoint = "a stream from fopencookie"};

static FILE *add(struct context *context, const struct libc_object_kind *kind, FILE *stream) {
    return stream && libc_object_add(context, (struct libc_object){kind, stream}) ? stream : NULL;
}

FILE *stream_own(struct context *context, FILE *stream, pid_t child) {
    if (stream)
        descriptor_own(context, stream_number(stream));
    return stream && libc_object_add(context, (struct libc_object){&file_kind, stream, child})
               ? stream
               : NULL;
}

static uintptr_t hook_fopen(const struct wrapped_call *call) {
    return (uintptr_t)stream_own(call->caller->context, (FILE *)call_waiting(call), 0);
}

static uintptr_t hook_fdopen(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    bool is_own = descriptor_is_own(context, (int)call->arguments[0]);
    return (uintptr_t)add(context, is_own ? &file_kind : &lent_kind, (FILE *)hook_wrapped(call));
}

/* libc puts the new file at the old one's number. */
static uintptr_t hook_freopen(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    FILE *stream = (FILE *)call->arguments[2];
    int number = stream_number(stream);
    if (!descriptor_set_aside(context, number))
        return 0;
    uintptr_t result = call_waiting(call);
    descriptor_replaced(context, result ? stream_number(stream) : -1);
    return result;
}

/* What can block or crash is done while the stream is still on the context's list. */
static uintptr_t hook_fclose(const struct wrapped_call *call) {
    FILE *stream = (FILE *)call->arguments[0];
    set_waiting(true);
    int result = __fwriting(stream) ? fflush(stream) : 0;
    set_waiting(false);
    int error = errno;
    struct libc_object object = libc_object_take(call->caller->context, stream);
    bool is_retired =
        object.kind && descriptor_retire(call->caller->context, stream_number(stream));
    if (is_retired && !object.is_saved)
        stream_forget_number(stream);
    uintptr_t closed = object.is_saved ? 0
                       : object.child  ? (uintptr_t)fclose(stream)
                                       : hook_wrapped(call);
    closed = is_retired ? 0 : closed;
    errno = result ? error : errno;
    return object.child ? (uintptr_t)child_await(object.child)
           : result     ? (uintptr_t)result
                        : closed;
}

static uintptr_t hook_fmemopen(const struct wrapped_call *call) {
    return (uintptr_t)add(call->caller->context, &memory_kind, (FILE *)hook_wrapped(call));
}

static FILE *hook_fopencookie(const struct module *caller, void *inner, const char *mode,
                              cookie_io_functions_t functions) {
    return add(caller->context, &cookie_kind, open_cookie(caller->context, inner, mode, functions));
}

static FILE *hook_open_memstream(const struct module *caller, char **text, size_t *size) {
    return add(caller->context, &memory_kind,
               growing_stream_open(heap_of(caller->context), text, size));
}

void contained_stream_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WRAPPING("fopen", hook_fopen),
        WRAPPING("fopen64", hook_fopen),
        WRAPPING("tmpfile", hook_fopen),
        WRAPPING("tmpfile64", hook_fopen),
        WRAPPING("setmntent", hook_fopen),
        WRAPPING("fdopen", hook_fdopen),
        WRAPPING("freopen", hook_freopen),
        WRAPPING("freopen64", hook_freopen),
        WRAPPING("fclose", hook_fclose),
        WRAPPING("pclose", hook_fclose),
        WRAPPING("endmntent", hook_fclose),
        VERSIONED("fmemopen", hook_fmemopen),
        WITH_CALLER("fopencookie", hook_fopencookie),
        PASSING("open_memstream", hook_open_memstream),
    };
    hooks_add(table, rows, COUNT(rows));
}
