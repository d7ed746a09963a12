/* Hooks the copy's stdio where it meets the host's. While both have descriptor 1, the context's
 * stdout **passes through** into the host's. A stream that the host has lent is closed, reopened
 * and buffered by the host's libc. This file also flushes the context's streams. */
#include "streams.h"

#include "allocation.h"
#include "arch/calls.h"
#include "base/macros.h"
#include "berth.h"
#include "contain/heap/addresses.h"
#include "contain/kernel/descriptors.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/modules.h"
#include "context/resource.h"
#include "copy.h"
#include "glibc/abandoning.h"
#include "glibc/streams.h"
#include "image/hook.h"
#include "machine.h"
#include "signals/state.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct own_streams {
    bool is_salvaged; /* its buffers have been written out since it stopped */
};

static struct own_streams *state_of(const struct context *context) {
    return resource_state(context, &own_stream_resource);
}

/* Two buffers for one descriptor would mix up the order of the host's and the context's output. So
 * while they share descriptor 1, the context's stdout has no buffer and writes into the host's. */
static bool passes_through(const struct context *context, const FILE *stream) {
    return stream == context->output && stream_is_unbuffered(stream) &&
           stream_number(stream) == STDOUT_FILENO && !context->construction.arguments.words &&
           !context->life.has_process && descriptor_real(context, STDOUT_FILENO) == STDOUT_FILENO &&
           stream_number(stdout) == STDOUT_FILENO && stream_orientation(stdout) <= 0;
}

void own_streams_begin(struct context *context) {
    context->output = libc_symbol(context->libc, "_IO_2_1_stdout_", NULL);
    stream_set_unbuffered(context->output,
                          descriptor_real(context, STDOUT_FILENO) == STDOUT_FILENO);
}

void own_streams_begin_run(struct context *context) {
    streams_flush();
    if (libc_cells(context)->output_mode != _IONBF)
        stream_set_unbuffered(context->output, false);
}

/* The host's stdout may block for ever, so set_waiting lets the thread be stopped there. */
static int flush_hosts(void) {
    set_waiting(true);
    int result = fflush(stdout);
    set_waiting(false);
    return result;
}

/* Writes into the host's stdout. That makes the stream byte-oriented, but a host that has never
 * used it must still be able to make it wide. So `owes_flush` has own_output_flush undo that as the
 * call ends. */
static size_t write_to_hosts(struct context *context, const char *bytes, size_t size) {
    int mode = libc_cells(context)->output_mode;
    struct member *member = stream_orientation(stdout) ? NULL : member_of(context);
    if (member && member->depth && !member->is_own)
        member->owes_flush = true;
    set_waiting(true);
    size_t written = fwrite(bytes, 1, size, stdout);
    set_waiting(false);
    bool is_due = mode == _IONBF || __flbf(stdout) || (mode == _IOLBF && memchr(bytes, '\n', size));
    return is_due && flush_hosts() != 0 ? 0 : written;
}

static uintptr_t hook_write(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    FILE *stream = (FILE *)call->arguments[0];
    if (passes_through(context, stream)) {
        size_t written =
            write_to_hosts(context, (const char *)call->arguments[1], call->arguments[2]);
        if (written < call->arguments[2])
            stream->_flags |= _IO_ERR_SEEN;
        return written;
    }
    uintptr_t written = hook_wrapped(call);
    if (stream != context->output || !stream_is_unbuffered(stream) ||
        libc_cells(context)->output_mode != _IOFBF || stream_orientation(stream) > 0)
        return written;
    /* stdout was unbuffered only so as to pass through, and no longer does, as after a redirection.
     * So it gets a buffer now, unless it is a terminal. */
    int error = errno;
    char *buffer =
        OWN(context, isatty)(stream_number(stream)) ? NULL : OWN(context, malloc)(SMALLEST_PAGE);
    if (buffer)
        stream_give_buffer_amid_write(stream, buffer, SMALLEST_PAGE);
    errno = error;
    return written;
}

static uintptr_t hook_flush(const struct wrapped_call *call) {
    const struct context *context = call->caller->context;
    const FILE *stream = (const FILE *)call->arguments[0];
    int result = (int)hook_wrapped(call);
    if (passes_through(context, stream ? stream : context->output))
        result |= flush_hosts();
    return (uintptr_t)result;
}

static bool is_hosts(const struct context *context, const FILE *stream) {
    uintptr_t address = (uintptr_t)stream;
    return stream && !address_was_owned(address) && !context_contains(context, address);
}

/* A stream that the host has lent must not keep a buffer of the context's, so it gets only the
 * mode. `detail` says that the function is setbuffer, and not setvbuf. */
static uintptr_t hook_set_buffer(const struct wrapped_call *call) {
    const struct context *context = call->caller->context;
    FILE *stream = (FILE *)call->arguments[0];
    int mode = (int)call->arguments[2];
    if (call->hook->detail)
        mode = call->arguments[1] ? _IOFBF : _IONBF;
    if (is_hosts(context, stream))
        return (uintptr_t)setvbuf(stream, NULL, mode, 0);
    if (stream != context->output || (mode != _IOFBF && mode != _IOLBF && mode != _IONBF))
        return hook_wrapped(call);
    libc_cells(context)->output_mode = mode;
    return passes_through(context, stream) ? 0 : hook_wrapped(call);
}

/* A stream is closed by the libc that has it on its list, since no other can take it off. The
 * host's three standard streams are only flushed, because the host goes on using them. */
static uintptr_t hook_close(const struct wrapped_call *call) {
    FILE *stream = (FILE *)call->arguments[0];
    struct context *owner = address_owner(call->arguments[0]);
    if (is_hosts(call->caller->context, stream)) {
        bool is_standard = stream == stdin || stream == stdout || stream == stderr;
        return (uintptr_t)(is_standard ? fflush(stream) : fclose(stream));
    }
    if (owner && owner != call->caller->context)
        return (uintptr_t)fclose_of_owner(owner, stream);
    int result = passes_through(call->caller->context, stream) ? flush_hosts() : 0;
    return (uintptr_t)((int)hook_wrapped(call) | result);
}

static uintptr_t hook_reopen(const struct wrapped_call *call) {
    const uintptr_t *a = call->arguments;
    if (is_hosts(call->caller->context, (FILE *)a[2]))
        return (uintptr_t)freopen((const char *)a[0], (const char *)a[1], (FILE *)a[2]);
    if (passes_through(call->caller->context, (FILE *)a[2]))
        flush_hosts();
    return hook_wrapped(call);
}

void contained_stream_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WRAPPING("_IO_file_write", hook_write),
        WRAPPING("fflush", hook_flush),
        WRAPPING("fflush_unlocked", hook_flush),
        WRAPPING("setvbuf", hook_set_buffer),
        WRAPPING("setbuffer", hook_set_buffer, .detail = 1),
        WRAPPING("fclose", hook_close),
        WRAPPING("freopen", hook_reopen),
        WRAPPING("freopen64", hook_reopen),
    };
    hooks_add(table, rows, COUNT(rows));
}

/* Passes over a stream that another thread has locked, since that may be blocked in reading. */
static void flush_if_free(const struct context *context, FILE *stream) {
    if (OWN(context, ftrylockfile)(stream) != 0)
        return;
    if (stream_may_have_output(stream) ||
        (stream_number(stream) == STDIN_FILENO && __freading(stream)))
        OWN(context, fflush_unlocked)(stream);
    OWN(context, funlockfile)(stream);
}

void own_output_flush(struct context *context, struct member *member) {
    int error = errno;
    if (member->owes_flush && flush_hosts() == 0 && stream_orientation(stdout) < 0)
        stream_forget_orientation(stdout);
    member->owes_flush = false;
    if (stream_may_have_output(context->output))
        flush_if_free(context, context->output);
    errno = error;
}

static FILE *first_of(const struct context *context) {
    return *(FILE **)libc_symbol(context->libc, "_IO_list_all", NULL);
}

static void flush_all(void *argument) {
    const struct context *context = argument;
    as_function(libc_symbol(context->libc, "_IO_list_lock", NULL))();
    for (FILE *stream = first_of(context); stream; stream = stream_next(stream))
        flush_if_free(context, stream);
    as_function(libc_symbol(context->libc, "_IO_list_unlock", NULL))();
}

/* Writes as much as the descriptor takes without waiting, and raises no SIGPIPE. A pipe that is
 * ready is sure to have room only for PIPE_BUF bytes. */
static void write_if_ready(int real, const char *bytes, size_t size) {
    uint64_t mask = real_mask_set(SIG_BLOCK, SIGNAL_BIT(PIPE));
    struct pollfd ready = {real, POLLOUT};
    long written = 1;
    for (; size && written > 0; bytes += written, size -= (size_t)written) {
        SYSTEM_CALL(SYS_ppoll, &ready, 1, &(struct timespec){0});
        if (ready.revents != POLLOUT)
            break;
        written = SYSTEM_CALL(SYS_write, real, bytes, size < PIPE_BUF ? size : PIPE_BUF);
        if (written < 0)
            break;
    }
    if (written == -EPIPE)
        SYSTEM_CALL(SYS_rt_sigtimedwait, &(uint64_t){SIGNAL_BIT(PIPE)}, NULL, &(struct timespec){0},
                    sizeof mask);
    real_mask_set(SIG_SETMASK, mask);
}

typedef void stream_visitor(struct context *context, const FILE *stream,
                            const struct stream_peek *peek);

/* Walks a list of streams that may be half changed, or have become a ring. So the streams are read
 * with checks, and the walk has a limit. That allows for a few streams without a descriptor. */
static void visit_with_checks(struct context *context, stream_visitor *visit) {
    struct stream_peek peek;
    const FILE *stream = first_of(context);
    for (int left = descriptors_end(context) + 64; left && stream && stream_peek(stream, &peek);
         left--) {
        visit(context, stream, &peek);
        stream = peek.next;
    }
}

static void salvage_one(struct context *context, const FILE *stream,
                        const struct stream_peek *peek) {
    (void)stream;
    if (peek->size && peek->functions == libc_symbol(context->libc, "_IO_file_jumps", NULL))
        write_if_ready(descriptor_real(context, peek->number), peek->bytes, peek->size);
}

/* Writes out the buffers of a context that the host has stopped, whose code cannot run. */
static void salvage(struct context *context) {
    visit_with_checks(context, salvage_one);
    state_of(context)->is_salvaged = true;
}

void own_streams_flush(struct context *context) {
    if (!context->output)
        return;
    if (!context->life.stop)
        guarded(context, flush_all, context);
    else if (context->life.stop == STOPPED_BY_HOST && !state_of(context)->is_salvaged)
        salvage(context);
}

static berth_status restore(struct context *context, void *saved) {
    (void)saved;
    state_of(context)->is_salvaged = false;
    return BERTH_OK;
}

static void break_lock(struct context *context, const FILE *stream,
                       const struct stream_peek *peek) {
    (void)context, (void)peek;
    stream_break_lock(stream);
}

/* A libc's fork frees its streams' locks in the child, and fork handlers count on that. The host's
 * fork knows nothing of the copy's. */
static void break_locks_after_fork(struct context *context) {
    if (!context_has_lost_a_thread(context) || !context->output)
        return;
    visit_with_checks(context, break_lock);
    as_function(libc_symbol(context->libc, "_IO_list_resetlock", NULL))();
}

const struct resource own_stream_resource = {RESOURCE_STATE(struct own_streams),
                                             .is_contained = true, .restore = restore,
                                             .after_fork = break_locks_after_fork};
