/* Follows the calls whose row cannot say all that they do to descriptors, such as close, dup3,
 * fcntl, ioctl and pipe2, by way of descriptors.h. It also records protection keys and contexts of
 * asynchronous I/O, so that an unload can free them. */
#include "descriptor_calls.h"

#include "arch/calls.h"
#include "base/list.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "base/process.h"
#include "call.h"
#include "context/context.h"
#include "context/resource.h"
#include "descriptor_list.h"
#include "descriptors.h"
#include "hooks/common/record_locks.h"
#include "ledger.h"
#include "machine.h"
#include "signals/outside.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/close_range.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static long close_all_within(struct context *context, unsigned first, unsigned last,
                             unsigned flags) {
    if (first > last || (flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)))
        return -EINVAL;
    /* A range leaves out the descriptors of others that the context has never heard of. */
    for (unsigned at = first;
         at <= last && (at <= STDERR_FILENO || at < (unsigned)descriptors_end(context)); at++) {
        if (at > STDERR_FILENO && first != last && !descriptor_is_known(context, (int)at))
            continue;
        if (flags & CLOSE_RANGE_CLOEXEC)
            descriptor_set_flags(context, (int)at, FD_CLOEXEC);
        else
            descriptor_close(context, (int)at);
    }
    return 0;
}

/* pipe2 and socketpair. The argument at `position` points at the two results. It is read first, so
 * that a bad pointer fails before any descriptor exists. */
static long make_pair(struct call *call, size_t position) {
    int pair[2];
    uintptr_t out = call->a[position];
    call->a[position] = (uintptr_t)pair;
    if (!guest_read(pair, out, sizeof pair))
        return -EFAULT;
    long result = call_now(call);
    for (size_t i = 0; result == 0 && i < COUNT(pair); i++)
        pair[i] = (int)descriptor_adopt(call->context, pair[i], 0, true);
    if (result == 0 && (pair[0] < 0 || pair[1] < 0)) {
        descriptor_close(call->context, pair[pair[0] < 0]);
        return -EMFILE;
    }
    return result ? result : guest_give(out, pair, sizeof pair, 0);
}

/* The call that call_for_lock serves, since record_lock_call passes no argument of the caller's. */
static THREAD_LOCAL const struct call *locking;

static long call_for_lock(int number, int command, struct flock *lock) {
    return CALL_WAITING(locking, SYS_fcntl, number, command, lock);
}

static long lock_records(const struct call *call, int real) {
    struct flock lock;
    if (!guest_read(&lock, call->a[2], sizeof lock))
        return -EFAULT;
    locking = call;
    long result = record_lock_call(call->context, real, (int)call->a[1], &lock, call_for_lock);
    /* A lock of another context shows this process's id, and lockf would take it for the caller's
     * own. So the caller is told another form of that id; see real_process_id. */
    if (real_process_id(lock.l_pid) == getpid())
        lock.l_pid = context_process_id(call->context) ^ 1 << PROCESS_ID_BITS;
    return result || call->a[1] != F_GETLK ? result : guest_give(call->a[2], &lock, sizeof lock, 0);
}

/* fcntl. `number` is the context's, and has not been translated. */
static long control(struct call *call, int number) {
    struct context *context = call->context;
    int real = descriptor_real(context, number);
    int command = (int)call->a[1];
    call->a[0] = (uintptr_t)real;
    if (is_record_lock_command(command))
        return lock_records(call, real);
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return descriptor_adopt(context, call_now(call), (int)call->a[2], false);
    case F_GETFD:
        return descriptor_flags(context, number);
    case F_SETFD:
        return descriptor_set_flags(context, number, (int)call->a[2]);
    case F_GETSIG:
        return descriptor_has_mark(real) ? 0 : call_now(call);
    case F_SETSIG:
        descriptor_note_signal(real);
        break;
    case F_SETOWN:
        call->a[2] = (uintptr_t)real_process_id((pid_t)call->a[2]);
        /* fall through */
    case F_SETOWN_EX:
    case F_SETLEASE:
    case F_NOTIFY:
        outside_expect(context);
    }
    return call_waiting(call);
}

/* ioctl. A few requests give a new descriptor, which the context must own. `opening` has those of a
 * terminal's peer, the namespaces, KVM and udmabuf. */
static long control_device(struct call *call, int number) {
    static const unsigned opening[] = {TIOCGPTPEER, 0xb701, 0xb702,     0x894c,
                                       0xae01,      0xae41, 0x40187542, 0x40087543};
    unsigned request = (unsigned)call->a[1];
    if (request == FIOCLEX || request == FIONCLEX)
        return descriptor_set_flags(call->context, number, request == FIOCLEX ? FD_CLOEXEC : 0);
    call->a[0] = (uintptr_t)descriptor_real(call->context, number);
    long result = call_waiting(call);
    for (size_t i = 0; i < COUNT(opening); i++)
        if (request == opening[i])
            return descriptor_adopt(call->context, result, 0, true);
    return result;
}

static long use_bpf(struct call *call) {
    const uint64_t opening = 1U << BPF_MAP_CREATE | 1U << BPF_PROG_LOAD | 1U << BPF_OBJ_GET |
                             1U << BPF_PROG_GET_FD_BY_ID | 1U << BPF_MAP_GET_FD_BY_ID |
                             1U << BPF_RAW_TRACEPOINT_OPEN | 1U << BPF_BTF_LOAD |
                             1U << BPF_BTF_GET_FD_BY_ID | 1U << BPF_LINK_CREATE;
    long result = call_now(call);
    bool opens = call->a[0] < 64 && (opening >> call->a[0] & 1);
    return opens ? descriptor_adopt(call->context, result, 0, true) : result;
}

/* An io_uring is marked in the ledger, since a checkpoint must refuse it. */
static long open_ring(struct call *call) {
    long number = descriptor_adopt(call->context, call_now(call), 0, true);
    struct record *record = record_at(descriptor_real(call->context, (int)number));
    if (record)
        record->is_ring = true;
    return number;
}

/* The ids of the context's kernel objects. Those of asynchronous I/O are addresses, and protection
 * keys are small numbers, so one list can hold both. */
static struct list *objects_of(const struct context *context) {
    return resource_state(context, &kernel_object_resource);
}

static long destroy_object(uintptr_t id) {
    return SYSTEM_CALL(id < SMALLEST_PAGE ? SYS_pkey_free : SYS_io_destroy, id);
}

static long create_object(struct call *call) {
    long result = call_now(call);
    uintptr_t id = (uintptr_t)result;
    if (result < 0 || (call->number == SYS_io_setup && !guest_read(&id, call->a[1], sizeof id)) ||
        locked_push(objects_of(call->context), (void *)id))
        return result;
    destroy_object(id);
    return -ENOMEM;
}

static void destroy_objects(struct context *context) {
    for (void *id; locked_pop(objects_of(context), &id);)
        destroy_object((uintptr_t)id);
}

static bool has_no_object(struct context *context) {
    return objects_of(context)->count == 0;
}

const struct resource kernel_object_resource = {
    RESOURCE_STATE(struct list), .is_contained = true, .undo = destroy_objects,
    .no_checkpoint = "a protection key, or asynchronous I/O in the kernel",
    .is_idle = has_no_object};

long descriptor_call(struct call *call) {
    struct context *context = call->context;
    int first = (int)call->a[0];
    int second = (int)call->a[1];
    switch (call->number) {
    case SYS_close:
        return descriptor_close(context, first);
    case SYS_close_range:
        return close_all_within(context, (unsigned)first, (unsigned)second, (unsigned)call->a[2]);
    case SYS_fcntl:
        return control(call, first);
    case SYS_ioctl:
        return control_device(call, first);
    case SYS_getdents64:
        return descriptor_list_getdents(call);
    case SYS_pipe2:
        return make_pair(call, 0);
    case SYS_socketpair:
        return make_pair(call, 3);
    case SYS_bpf:
        return use_bpf(call);
    case SYS_io_uring_setup:
        return open_ring(call);
    case SYS_io_setup:
    case SYS_pkey_alloc:
        return create_object(call);
    case SYS_io_destroy:
    case SYS_pkey_free:
        return locked_remove(objects_of(context), (void *)call->a[0]) ? call_now(call) : -EINVAL;
    case SYS_dup3:
        if (first == second || ((int)call->a[2] & ~O_CLOEXEC))
            return -EINVAL;
        return descriptor_replace(context, descriptor_real(context, first), second,
                                  (int)call->a[2]);
    }
    if (first == second) /* dup2 */
        return descriptor_flags(context, first) < 0 ? -EBADF : first;
    return descriptor_replace(context, descriptor_real(context, first), second, false);
}
