/* A buffer given to setvbuf is replaced by one that libc owns. A stream that calls the module's
 * functions or uses its static data is wrapped in a cookie stream of berth's, which an unload cuts
 * off from the module. */
#include "streams.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/lock_files.h"
#include "base/locked_list.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "glibc/streams.h"
#include "image/hook.h"
#include "image/module.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <unistd.h>

/* The C standard leaves it open whether setvbuf uses the caller's array. So the stream gets a
 * buffer of the same size that libc owns, which behaves alike and leaves nothing to undo. */
static int hook_setvbuf(FILE *stream, char *buffer, int mode, size_t size) {
    char *own = buffer && size && mode != _IONBF ? malloc(size) : NULL;
    flockfile(stream);
    /* libc keeps no pointer to an array of no size, and stops buffering. */
    int result = setvbuf(stream, size ? own : buffer, mode, size);
    bool taken = stream_adopt_buffer(stream, own);
    funlockfile(stream);
    if (!taken)
        free(own);
    return result; /* NOLINT(clang-analyzer-unix.Malloc): the stream has it */
}

static void hook_setbuffer(FILE *stream, char *buffer, size_t size) {
    hook_setvbuf(stream, buffer, buffer ? _IOFBF : _IONBF, size);
}

static void hook_setbuf(FILE *stream, char *buffer) {
    hook_setbuffer(stream, buffer, BUFSIZ);
}

/* fclose that spares others' record locks. It flushes first, since the stream's bytes must be in
 * the file before the context's locks on that file go. */
static int close_stream(const struct context *context, FILE *stream) {
    int number = stream_number(stream);
    if (number < 0)
        return fclose(stream);
    int result = __fwriting(stream) ? fflush(stream) : 0;
    int error = errno;
    bool is_taken = lock_files_take_over(context, number);
    if (is_taken)
        stream_forget_number(stream);
    if (fclose(stream) != 0 && !is_taken)
        return EOF;
    errno = error;
    return result;
}

/* Programs close their standard streams to learn of write errors. The host needs those streams
 * afterwards, so they are only flushed, unless the run has been handed the process. */
static int hook_fclose(const struct module *caller, FILE *stream) {
    bool standard = stream == stdin || stream == stdout || stream == stderr;
    if (run_is_final())
        return fclose(stream);
    if (standard && stream_number(stream) >= 0 && stream_number(stream) <= STDERR_FILENO)
        return fflush(stream);
    return close_stream(caller->context, stream);
}

/* Stands between a stream and the module's functions. The host may have been given the stream, so
 * an unload only cuts the cookie off and leaves the FILE, which then fails every operation. */
struct cookie {
    struct context *context; /* NULL once it is cut off */
    FILE *stream;
    void *inner;
    cookie_io_functions_t functions;
};

static struct context *enter_cookie(const struct cookie *cookie) {
    lock();
    struct context *context = cookie->context;
    bool entered = context && context_enter_locked(context);
    unlock();
    if (!entered)
        errno = EBADF;
    return entered ? context : NULL;
}

struct cookie_call {
    const struct cookie *cookie;
    void *buffer; /* or the offset of a seek */
    size_t size;  /* or its `whence` */
    ssize_t result;
    struct context *context;
};

/* A cleanup handler, since a stream's function may block and its thread be cancelled there. */
static void leave_cookie(void *context) {
    context_leave(context);
}

static void call_and_clean_up(void (*function)(void *), struct cookie_call *call,
                              void (*clean_up)(void *), void *argument) {
    pthread_cleanup_push(clean_up, argument);
    function(call);
    pthread_cleanup_pop(1);
}

/* Holds the context during the call. If the context is gone, it gives the preset call.result. */
static ssize_t call_cookie(void (*function)(void *), struct cookie_call call) {
    if ((call.context = enter_cookie(call.cookie)))
        call_and_clean_up(function, &call, leave_cookie, call.context);
    return call.result;
}

static void call_read(void *argument) {
    struct cookie_call *call = argument;
    call->result = call->cookie->functions.read(call->cookie->inner, call->buffer, call->size);
}

static void call_write(void *argument) {
    struct cookie_call *call = argument;
    call->result = call->cookie->functions.write(call->cookie->inner, call->buffer, call->size);
}

static void call_seek(void *argument) {
    struct cookie_call *call = argument;
    call->result = call->cookie->functions.seek(call->cookie->inner, call->buffer, (int)call->size);
}

static void call_close(void *argument) {
    struct cookie_call *call = argument;
    if (call->cookie->functions.close)
        call->result = call->cookie->functions.close(call->cookie->inner);
}

static ssize_t cookie_read(void *cookie, char *buffer, size_t size) {
    return call_cookie(call_read, (struct cookie_call){cookie, buffer, size, -1});
}

static ssize_t cookie_write(void *cookie, const char *buffer, size_t size) {
    return call_cookie(call_write, (struct cookie_call){cookie, (void *)buffer, size, 0});
}

static int cookie_seek(void *cookie, off64_t *offset, int whence) {
    return (int)call_cookie(call_seek, (struct cookie_call){cookie, offset, (size_t)whence, -1});
}

static int close_memory_stream(void *inner) {
    return fclose(inner);
}

static FILE **const streams[] = {&stdin, &stdout, &stderr};
static FILE *original_streams[COUNT(streams)];

static void remember_standard_streams(void) {
    for (size_t i = 0; i < COUNT(streams); i++)
        original_streams[i] = *streams[i];
}

static void forget_standard_stream(const FILE *stream) {
    for (size_t i = 0; i < COUNT(streams); i++)
        if (*streams[i] == stream)
            *streams[i] = original_streams[i];
}

static struct list *cookies_of(const struct context *context) {
    return resource_state(context, &stream_resource);
}

/* The `quiet` step has already flushed what the destructors wrote, as a process's exit would. As at
 * an exit, the module's close function is not called. */
static void cut_off_all(struct context *context) {
    for (;;) {
        lock();
        struct cookie *cookie = list_pop(cookies_of(context));
        struct cookie last = cookie ? *cookie : (struct cookie){0};
        if (cookie)
            cookie->context = NULL;
        else
            list_free(cookies_of(context));
        unlock();
        if (!cookie)
            return;
        if (last.functions.close == close_memory_stream)
            fclose(last.inner);
        if (last.stream)
            forget_standard_stream(last.stream);
        else
            free(cookie);
    }
}

static void flush(struct context *context) {
    (void)context;
    streams_flush();
}

const struct resource stream_resource = {RESOURCE_STATE(struct list),
                                         .prepare = remember_standard_streams, .quiet = flush,
                                         .undo = cut_off_all};

static void drop_cookie(void *argument) {
    struct cookie *cookie = argument;
    struct context *context = cookie->context;
    locked_remove(cookies_of(context), cookie);
    context_leave(context);
    free(cookie);
}

/* If the context cannot be entered, then whichever of this and cut_off_all comes last frees the
 * cookie. */
static int cookie_close(void *argument) {
    struct cookie *cookie = argument;
    struct cookie_call call = {cookie, .context = enter_cookie(cookie)};
    if (call.context) {
        call_and_clean_up(call_close, &call, drop_cookie, cookie);
        return (int)call.result;
    }
    lock();
    bool last_user = !cookie->context;
    cookie->stream = NULL;
    unlock();
    if (last_user)
        free(cookie);
    return 0;
}

static FILE *open_cookie(struct context *context, void *inner, const char *mode,
                         cookie_io_functions_t functions) {
    struct cookie *cookie = malloc(sizeof *cookie);
    cookie_io_functions_t guards = {functions.read ? cookie_read : NULL,
                                    functions.write ? cookie_write : NULL,
                                    functions.seek ? cookie_seek : NULL, cookie_close};
    if (!cookie)
        return NULL;
    *cookie = (struct cookie){context, NULL, inner, functions};
    if (!locked_push_owned(resource_use(context, &stream_resource), cookie))
        return NULL;
    FILE *stream = cookie->stream = fopencookie(cookie, mode, guards);
    if (!stream) {
        locked_remove(cookies_of(context), cookie);
        free(cookie);
    }
    return stream;
}

/* The thunk shifts only registers, which is enough for `functions`: so large a struct is passed on
 * the stack, or by its address. */
static FILE *hook_fopencookie(const struct module *caller, void *inner, const char *mode,
                              cookie_io_functions_t functions) {
    return open_cookie(caller->context, inner, mode, functions);
}

static ssize_t read_memory_stream(void *inner, char *buffer, size_t size) {
    clearerr(inner);
    return (ssize_t)fread(buffer, 1, size, inner);
}

static ssize_t write_memory_stream(void *inner, const char *buffer, size_t size) {
    size_t written = fwrite(buffer, 1, size, inner);
    fflush(inner);
    return (ssize_t)written;
}

static int seek_memory_stream(void *inner, off64_t *offset, int whence) {
    bool moved = fseeko(inner, *offset, whence) == 0 && fflush(inner) == 0;
    return moved && (*offset = ftello(inner)) >= 0 ? 0 : -1;
}

/* Wraps a stream that uses the context's static data, so that it can be cut off. */
static FILE *guard_memory_stream(struct context *context, FILE *inner, const char *mode) {
    FILE *stream = open_cookie(context, inner, mode,
                               (cookie_io_functions_t){read_memory_stream, write_memory_stream,
                                                       seek_memory_stream, close_memory_stream});
    if (!stream)
        fclose(inner);
    return stream;
}

static FILE *hook_fmemopen(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    FILE *inner = (FILE *)hook_wrapped(call);
    if (!inner || !context_contains(context, call->arguments[0]))
        return inner;
    setvbuf(inner, NULL, _IONBF, 0);
    return guard_memory_stream(context, inner, (const char *)call->arguments[2]);
}

static FILE *hook_open_memstream(const struct module *caller, char **text, size_t *size) {
    FILE *inner = open_memstream(text, size);
    if (!inner || !(context_contains(caller->context, (uintptr_t)text) ||
                    context_contains(caller->context, (uintptr_t)size)))
        return inner;
    fflush(inner);
    return guard_memory_stream(caller->context, inner, "w");
}

void stream_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PLAIN("setvbuf", hook_setvbuf),
        PLAIN("setbuf", hook_setbuf),
        PLAIN("setbuffer", hook_setbuffer),
        PASSING("fclose", hook_fclose),
        WITH_CALLER("fopencookie", hook_fopencookie),
        VERSIONED("fmemopen", hook_fmemopen, .traits = TRAIT_LEAVES_POINTERS),
        WITH_CALLER("open_memstream", hook_open_memstream),
    };
    hooks_add(table, rows, COUNT(rows));
}
