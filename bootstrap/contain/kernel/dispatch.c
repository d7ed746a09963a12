/* Takes a system call from a gate, looks up its row in table.c, translates its descriptors, paths
 * and process ids, and makes it or hands it to its family's file. The file reads from the bottom
 * up: arrive, serve, follow. */
#include "dispatch.h"

#include "arch/calls.h"
#include "arch/pages.h"
#include "arch/system_calls.h"
#include "bands.h"
#include "base/lock_files.h"
#include "base/macros.h"
#include "base/process.h"
#include "base/thread_end.h"
#include "call.h"
#include "child_calls.h"
#include "context/context.h"
#include "context/members.h"
#include "descriptor_calls.h"
#include "descriptor_list.h"
#include "descriptors.h"
#include "folder.h"
#include "gates.h"
#include "glibc/second_libc.h"
#include "glibc/thread_record.h"
#include "machine.h"
#include "memory_calls.h"
#include "older_calls.h"
#include "own_paths.h"
#include "settings.h"
#include "signal_calls.h"
#include "signals/delivery.h"
#include "sockets.h"
#include "table.h"
#include "time_calls.h"
#include "waits.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static long call_family(struct call *call, const struct row *row) {
    switch ((enum family)row->family) {
    case MEMORY:
        return memory_call(call);
    case DESCRIPTORS:
        return descriptor_call(call);
    case WAITS:
        return wait_call(call);
    case SOCKETS:
        return socket_call(call);
    case FOLDER:
        return folder_call(call);
    case SIGNALS:
        return signal_call(call);
    case TIMERS:
        return timer_call(call);
    case PROCESSOR_TIME:
        return time_call(call);
    case CHILDREN:
        return child_call(call);
    case SETTINGS:
        return setting_call(call);
    default:
        return AT_SITE;
    }
}

static bool is_relative(uintptr_t path) {
    char first = '/';
    return guest_read(&first, path, 1) && first != '/';
}

/* Replaces the context's descriptors, AT_FDCWD and process ids in the arguments by the real ones.
 * True if the call has a relative path, and no argument for the folder that it is relative to. */
static bool translate(struct call *call, const struct row *row) {
    bool needs_folder = false;
    for (size_t i = 0; i < COUNT(call->a); i++) {
        int value = (int)call->a[i];
        if (row->folders >> i & 1 && value == AT_FDCWD)
            call->a[i] = (uintptr_t)folder_number(call->context);
        else if ((row->descriptors | row->folders) >> i & 1)
            call->a[i] = (uintptr_t)descriptor_real(call->context, value);
        else if (row->processes >> i & 1)
            call->a[i] = (uintptr_t)real_process_id(value);
        else if (row->paths >> i & 1)
            needs_folder |= is_relative(call->a[i]);
    }
    return needs_folder;
}

/* Applies own_path_translate to each path. A row's `folders` have their path in the next
 * argument. */
static long translate_paths(struct call *call, const struct row *row, bool is_child,
                            char room[2][OWN_PATH_SIZE]) {
    long result = AT_SITE;
    size_t count = 0;
    for (unsigned left = (unsigned)row->folders << 1 | row->paths; left && result == AT_SITE;
         left &= left - 1)
        result = own_path_translate(call, (size_t)__builtin_ctz(left), room[count++], is_child);
    return result;
}

static long adopt_result(const struct call *call, long real) {
    bool is_unshared = call->number != SYS_dup && call->number != SYS_pidfd_getfd;
    long number = descriptor_adopt(call->context, real, 0, is_unshared);
    if (call->names_list)
        descriptor_list_note(call->context, (int)number);
    return number;
}

static long follow(struct call *call) {
    char room[2][OWN_PATH_SIZE];
    const struct row *row = row_of(call->number);
    if (row->family == OLDER_FORM && call_modernize(call))
        row = row_of(call->number);
    if (row->treatment == UNKNOWN || row->treatment == REFUSED)
        return row->error ? -row->error : -ENOSYS;
    long result = translate_paths(call, row, false, room);
    if (result != AT_SITE)
        return result;
    bool needs_folder = translate(call, row);
    if (row->family > OLDER_FORM)
        return call_family(call, row);
    result = -1;
    if (call->number == SYS_openat)
        result = lock_files_reopen((int)call->a[0], (const char *)call->a[1], (int)call->a[2]);
    if (result < 0)
        result = folder_make_call(call, needs_folder, row->effects & CREATES);
    return row->effects & OPENS ? adopt_result(call, result) : result;
}

/* In a child the kernel keeps all the state. Only memory, the paths that name the program, process
 * ids and signals to the parent still need berth. A call that none of these changes runs at its
 * site, in its original form. */
static long follow_in_child(struct call *call) {
    char room[2][OWN_PATH_SIZE];
    const struct row *row = row_of(call->number);
    if (row->family == MEMORY)
        return memory_call(call);
    struct call asked = *call;
    if (row->family == OLDER_FORM && call_modernize(call))
        row = row_of(call->number);
    struct call before = *call;
    long result = translate_paths(call, row, true, room);
    for (size_t i = 0; i < COUNT(call->a); i++)
        if (row->processes >> i & 1 && (pid_t)call->a[i] > 0)
            call->a[i] = (uintptr_t)real_process_id((pid_t)call->a[i]);
    if (row->family == SIGNALS)
        result = signal_call_in_child(call);
    if (result != AT_SITE || memcmp(call->a, before.a, sizeof call->a) == 0) {
        *call = asked;
        return result;
    }
    /* A child that shares its parent's memory never comes back from an exec, so that runs at its
     * site. It cannot if its path lies in `room`, which ends with this function. */
    call->changes_registers = call->number == SYS_execve && call->a[0] != (uintptr_t)room[0];
    return call->changes_registers ? AT_SITE : call_now(call);
}

/* Follows one call. berth's records must not be left half changed, so a cancellation, a handler or
 * a stop may come only where the call waits, or once it is done. */
static long serve(struct call *call) {
    struct context *context = call->context;
    if (RARELY(call_is_childs(context)))
        return follow_in_child(call);
    if ((call->has_async_cancellation = thread_cancellation_is_async()))
        pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, NULL);
    signals_hold();
    long result = -ENOMEM;
    if ((call->member = member_of(context))) {
        atomic_store_explicit(&call->member->is_bare, !call->member->depth, memory_order_release);
        call->member->awaited_child = 0;
        result = follow(call);
    }
    signals_release();
    if (RARELY(context->life.stop) && !context->life.has_process)
        context->containment->stop(context, context->life.stop, context_stop_code(context));
    if (call->has_async_cancellation) /* NOLINTNEXTLINE(cert-pos47-c): as libc had it */
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    return result;
}

long dispatch_cancellable(struct context *context, cancellable_call *make,
                          volatile int *cancellation, const uintptr_t registers[7]) {
    const uintptr_t *a = registers + 1;
    struct call call = {(long)registers[0],
                        {a[0], a[1], a[2], a[3], a[4], a[5]},
                        context,
                        .make = make,
                        .cancellation = cancellation};
    int error = errno;
    long result = AT_SITE;
    if (registers[0] >= SYSTEM_CALL_NUMBERS ||
        !gates_of(context)->of_libc.gate.passes[registers[0]]) {
        /* A pending cancellation must end the thread, even if the call would not block. */
        pthread_testcancel();
        result = serve(&call);
    }
    errno = error;
    if (result != AT_SITE)
        return result;
    signals_hold();
    result = call_waiting(&call);
    signals_release();
    return result;
}

struct arrival {
    struct context_gate *gate;
    uintptr_t *registers;
    bool has_result;
};

/* `registers` are the call's number and its six arguments. A result replaces the number. */
static void arrive(void *argument) {
    struct arrival *arrival = argument;
    uintptr_t *a = arrival->registers + 1;
    struct call call = {(long)a[-1],
                        {a[0], a[1], a[2], a[3], a[4], a[5]},
                        arrival->gate->context,
                        .stack = (uintptr_t)a};
    int error = errno;
    long result = serve(&call);
    errno = error;
    if ((arrival->has_result = result != AT_SITE))
        a[-1] = (uintptr_t)result;
    else if (call.changes_registers)
        memcpy(a, call.a, sizeof call.a);
}

GENERAL_REGISTERS_ONLY static bool arrive_from_libc(struct gate *gate, uintptr_t registers[7]) {
    struct arrival arrival = {(struct context_gate *)gate, registers};
    call_keeping_vectors(arrive, &arrival);
    return arrival.has_result;
}

static THREAD_LOCAL struct side_stack side_stack;
static THREAD_LOCAL void *mapped_side_stack;

struct side_stack side_stack_exchange(struct side_stack next) {
    struct side_stack previous = side_stack;
    side_stack = next;
    return previous;
}

void side_stack_abandon(void) {
    side_stack.is_in_use = false;
}

static void unmap_side_stack(void) {
    munmap(mapped_side_stack, SIDE_STACK_SIZE);
    side_stack.top = mapped_side_stack = NULL;
}

/* Finishes a side stack that arrive_from_module has mapped: a guard page, and its release when the
 * thread ends. These call libc, so they must wait until the vector registers are saved. */
static void arrive_on_new_stack(void *arrival) {
    static const struct thread_end unmapping = {THREAD_END_MEMORY, unmap_side_stack};
    mprotect(mapped_side_stack, page_size(), PROT_NONE);
    at_thread_end(&unmapping);
    arrive(arrival);
}

GENERAL_REGISTERS_ONLY static void keep_all_and_arrive(void *arrival) {
    bool is_new = !side_stack.top && mapped_side_stack;
    if (is_new)
        side_stack.top = (char *)mapped_side_stack + SIDE_STACK_SIZE;
    call_keeping_all_vectors(is_new ? arrive_on_new_stack : arrive, arrival);
}

/* Serves a module's own system call on the side stack, which is mapped at first need. If that stack
 * is in use, a signal handler has interrupted the call on it. The handler's own stack is then large
 * enough, so the call is served there. */
GENERAL_REGISTERS_ONLY static bool arrive_from_module(struct gate *gate, uintptr_t registers[7]) {
    static const uintptr_t request[6] = {0, SIDE_STACK_SIZE, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, UINTPTR_MAX};
    struct arrival arrival = {(struct context_gate *)gate, registers};
    char *top = side_stack.top;
    long memory = top ? -1 : system_call_with(SYS_mmap, request);
    if (memory > 0)
        top = (char *)(mapped_side_stack = (void *)memory) + SIDE_STACK_SIZE;
    if (!top || side_stack.is_in_use) {
        keep_all_and_arrive(&arrival);
        return arrival.has_result;
    }
    side_stack.is_in_use = true;
    call_on_stack(keep_all_and_arrive, &arrival, top);
    side_stack.is_in_use = false;
    return arrival.has_result;
}

void dispatch_begin(struct context *context) {
    struct gates *gates = gates_of(context);
    gates->of_libc = (struct context_gate){{pass_system_call, NULL, arrive_from_libc}, context};
    gates->of_modules =
        (struct context_gate){{pass_system_call, NULL, arrive_from_module}, context};
    gates_set(context, descriptors_have_view(context) ? GATES_WITH_VIEW : GATES_PLAIN);
    bands_begin(context);
}
