/* Answers sigaction, sigprocmask, sigaltstack, the waits for signals, kill and signalfd from the
 * context's records (signals/state.h). Only a signal for another process goes to the kernel as it
 * is. */
#include "signal_calls.h"

#include "arch/calls.h"
#include "base/clock.h"
#include "call.h"
#include "children.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "descriptors.h"
#include "ledger.h"
#include "own_paths.h"
#include "signals/delivery.h"
#include "signals/mailbox.h"
#include "signals/outside.h"
#include "signals/queue.h"
#include "signals/sending.h"
#include "signals/state.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool is_signal(uintptr_t number) {
    return (unsigned)number - 1 < NSIG - 1;
}

/* The context handles or awaits these signals, so berth must now watch for their real causes. */
static void note_interest(struct context *context, uint64_t signals) {
    outside_note_interest(context, signals);
    if (signals & SIGNAL_BIT(CHLD))
        children_watch(context);
}

static long exchange_action(struct call *call) {
    struct context *context = call->context;
    int number = (int)call->a[0];
    struct action next;
    if (!is_signal(call->a[0]) || call->a[3] != sizeof next.mask ||
        (call->a[1] && (signal_bit(number) & UNBLOCKABLE)))
        return -EINVAL;
    if (call->a[1]) { /* signals that its children have sent already get the old action */
        mailbox_settle(context, call->member);
        signals_release();
        signals_hold();
    }
    struct action old = *signal_action(context, number);
    if (call->a[1]) {
        if (!guest_read(&next, call->a[1], sizeof next))
            return -EFAULT;
        next.mask &= ~UNBLOCKABLE;
        *signal_action(context, number) = next;
        if (next.handler == SIG_IGN || (!next.handler && (signal_bit(number) & HARMLESS_SIGNALS)))
            queue_discard(signals_of(context)->queue, &context->members.signals_queued,
                          signal_bit(number));
        if (next.handler || next.flags & SA_NOCLDWAIT || number == SIGPIPE || number == SIGXFSZ)
            note_interest(context, signal_bit(number));
    }
    return guest_give(call->a[2], &old, sizeof old, 0);
}

static long exchange_mask(struct call *call) {
    uint64_t old = call->member->mask;
    uint64_t mask = 0;
    int how = (int)call->a[0];
    if (call->a[3] != sizeof mask ||
        (call->a[1] && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
        return -EINVAL;
    if (call->a[1] && !guest_read(&mask, call->a[1], sizeof mask))
        return -EFAULT;
    if (how != SIG_SETMASK)
        mask = how == SIG_BLOCK ? old | mask : old & ~mask;
    if (call->a[1])
        member_set_mask(call->context, call->member, mask);
    return guest_give(call->a[2], &old, sizeof old, 0);
}

static long exchange_stack(struct call *call) {
    enum {
        DISARMS = INT_MIN /* SS_AUTODISARM */
    };
    stack_t old = call->member->signal_stack;
    stack_t next;
    if (member_is_on_signal_stack(call->member, call->stack))
        old.ss_flags |= SS_ONSTACK;
    if (call->a[0]) {
        if (!guest_read(&next, call->a[0], sizeof next))
            return -EFAULT;
        int mode = next.ss_flags & ~DISARMS;
        if (old.ss_flags & SS_ONSTACK)
            return -EPERM;
        if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
            return -EINVAL;
        if (mode != SS_DISABLE && next.ss_size < LEAST_SIGNAL_STACK)
            return -ENOMEM;
        next.ss_flags &= DISARMS;
        call->member->signal_stack = mode == SS_DISABLE ? (stack_t){.ss_flags = SS_DISABLE} : next;
    }
    return guest_give(call->a[1], &old, sizeof old, 0);
}

static long list_pending(struct call *call) {
    children_announce(call->context);
    mailbox_settle(call->context, call->member);
    const struct queue *queue = signals_of(call->context)->queue;
    uint64_t pending =
        (queue_pending(queue, NULL) | queue_pending(queue, call->member)) & call->member->mask;
    return call->a[1] > sizeof pending ? -EINVAL : guest_give(call->a[0], &pending, call->a[1], 0);
}

/* Waits with `mask` until a handler has run, the deadline has passed, or one of the `wanted`
 * signals has come. STOP_SIGNAL is blocked from the look at the queue until the kernel is in ppoll,
 * so that no ring is lost between them. */
static long await(struct call *call, uint64_t mask, uint64_t wanted, uint64_t deadline,
                  siginfo_t *out) {
    struct context *context = call->context;
    struct member *member = call->member;
    unsigned handlers_run = member->handlers_run;
    long result = 0;
    member->awaited = wanted;
    while (!result) {
        real_mask_set(SIG_BLOCK, signal_bit(STOP_SIGNAL));
        uint64_t now = deadline == UINT64_MAX ? 0 : monotonic_ns();
        struct timespec left = timespec_from_ns(deadline - now);
        struct call wait = *call;
        wait.number = SYS_ppoll;
        memcpy(wait.a, (uintptr_t[6]){0, 0, now ? (uintptr_t)&left : 0, 0, sizeof mask},
               sizeof wait.a);
        if (queue_take(signals_of(context)->queue, &context->members.signals_queued, member, wanted,
                       out))
            result = out->si_signo;
        else if (member->handlers_run != handlers_run || context->life.stop)
            result = -EINTR;
        else if (now >= deadline)
            result = -EAGAIN;
        else
            call_with_mask(&wait, 3, mask);
    }
    member->awaited = 0;
    real_mask_set(SIG_UNBLOCK, signal_bit(STOP_SIGNAL));
    return result;
}

static long wait_for_signal(struct call *call) {
    uint64_t signals = 0;
    uint64_t deadline = UINT64_MAX;
    struct timespec timeout;
    siginfo_t info;
    if (!guest_read(&signals, call->a[0], sizeof signals))
        return -EFAULT;
    if (call->number == SYS_rt_sigsuspend)
        return await(call, signals, 0, deadline, &info);
    if (call->a[2] && !guest_read(&timeout, call->a[2], sizeof timeout))
        return -EFAULT;
    if (call->a[2] && !timespec_is_valid(timeout))
        return -EINVAL;
    if (call->a[2])
        deadline = monotonic_ns() + timespec_to_ns(timeout);
    signals &= ~UNBLOCKABLE;
    note_interest(call->context, signals);
    long result = await(call, call->member->mask, signals, deadline, &info);
    return result < 0 ? result : guest_give(call->a[1], &info, sizeof info, result);
}

/* Sends a signal from the context to itself. Only a guarded call can be stopped. So under a bare
 * pointer, a crash signal without a handler, such as abort()'s, becomes a real one for the host. */
static long send_own(struct call *call, struct member *target, const siginfo_t *info) {
    int number = info->si_signo;
    if (number && !is_signal((unsigned)number))
        return -EINVAL;
    if (number && call->member->is_bare &&
        (signal_bit(number) & CRASH_SIGNALS & ~call->member->mask) &&
        !signal_action(call->context, number)->handler)
        return SYSTEM_CALL(SYS_tgkill, getpid(), gettid(), number);
    /* The target may be outside the context, and then finds it only through outside_find. */
    if (number && target && target != call->member)
        outside_note_interest(call->context, 0);
    return number && signal_send(call->context, target, info) < 0 ? -EAGAIN : 0;
}

static bool is_this_process(pid_t id) {
    return id > 0 && SYSTEM_CALL(SYS_tgkill, getpid(), id, 0) == 0;
}

/* The context's process group is the host's, so a signal for the group goes only to the context and
 * its children. The program of `berth run` reaches the real group. */
static long send_to_process(struct call *call, siginfo_t info) {
    pid_t id = (pid_t)call->a[0];
    bool is_own_group = call->number == SYS_kill && (id == 0 || id == -getpgrp()) &&
                        !signals_of(call->context)->is_the_program;
    if (id == -1 && info.si_signo)
        return -EPERM;
    if (is_own_group)
        children_signal_group(call->context, info.si_signo);
    return is_own_group || is_this_process(id) ? send_own(call, NULL, &info) : call_now(call);
}

static long send_to_thread(struct call *call, pid_t process, pid_t thread, siginfo_t info) {
    if (process != getpid() || thread <= 0)
        return call_now(call);
    struct member *target = member_with_id(call->context, thread);
    return target ? send_own(call, target, &info) : -ESRCH;
}

static long send_queued(struct call *call) {
    bool is_for_thread = call->number == SYS_rt_tgsigqueueinfo;
    siginfo_t info;
    if (!guest_read(&info, call->a[2 + is_for_thread], sizeof info))
        return -EFAULT;
    info.si_signo = (int)call->a[1 + is_for_thread];
    return is_for_thread ? send_to_thread(call, (pid_t)call->a[0], (pid_t)call->a[1], info)
                         : send_to_process(call, info);
}

static long send_by_descriptor(struct call *call) {
    siginfo_t info = signal_from_self(call->context, (int)call->a[1], SI_USER);
    if (!descriptor_names_this_process((int)call->a[0]))
        return call_now(call);
    if (call->a[2] && !guest_read(&info, call->a[2], sizeof info))
        return -EFAULT;
    return info.si_signo == (int)call->a[1] ? send_own(call, NULL, &info) : -EINVAL;
}

/* The kernel's signalfd would never see the context's signals, so the context gets one end of a
 * pair of sockets. signal_send writes a signal to the other end, the **feed**, instead of queueing
 * it. */
static long open_fed_socket(struct context *context, uintptr_t flags) {
    int pair[2] = {-1, -1};
    long result = SYSTEM_CALL(SYS_socketpair, AF_UNIX, SOCK_STREAM | flags, 0, pair);
    if (result < 0)
        return result;
    long feed = descriptor_adopt_unseen(context, pair[1]);
    if (feed < 0) {
        SYSTEM_CALL(SYS_close, pair[0]);
        return feed;
    }
    long number = descriptor_adopt(context, pair[0], 0, true);
    struct record *record = record_of_own(context, descriptor_real(context, (int)number));
    if (record)
        record->feed = (int)feed;
    else
        record_release(context, (int)feed);
    return number;
}

/* signalfd. It makes a descriptor if it is given none, and sets the signals that this one takes. */
static long open_signal_descriptor(struct call *call) {
    struct context *context = call->context;
    struct signal_state *state = signals_of(context);
    uint64_t signals = 0;
    siginfo_t info;
    if (!guest_read(&signals, call->a[1], sizeof signals))
        return -EFAULT;
    long number = (int)call->a[0];
    if (number < 0 && (number = open_fed_socket(context, call->a[3])) < 0)
        return number;
    const struct record *record = record_of_own(context, descriptor_real(context, (int)number));
    int feed = record ? record_feed(record) : 0;
    if (!feed)
        return -EINVAL;
    for (int each = 1; each < NSIG; each++)
        if (signals & signal_bit(each) || state->feeds[each - 1] == feed)
            state->feeds[each - 1] = signals & signal_bit(each) ? feed : 0;
    note_interest(context, signals);
    /* Signals that are pending already are sent again, so that they reach the feed. */
    for (unsigned left = context->members.signals_queued;
         left &&
         queue_take(state->queue, &context->members.signals_queued, call->member, signals, &info);
         left--)
        signal_send(context, NULL, &info);
    return number;
}

long signal_call_in_child(const struct call *call) {
    int number = (int)call->a[1];
    siginfo_t info = {.si_code = SI_USER};
    if ((call->number != SYS_kill && call->number != SYS_rt_sigqueueinfo) ||
        !mailbox_takes(call->context, (pid_t)call->a[0], number))
        return AT_SITE;
    info.si_pid = getpid();
    info.si_uid = getuid();
    if (call->number == SYS_rt_sigqueueinfo && !guest_read(&info, call->a[2], sizeof info))
        return -EFAULT;
    info.si_signo = number;
    return mailbox_post(call->context, &info);
}

long signal_call(struct call *call) {
    const uintptr_t *a = call->a;
    switch (call->number) {
    case SYS_rt_sigaction:
        return exchange_action(call);
    case SYS_rt_sigprocmask:
        return exchange_mask(call);
    case SYS_sigaltstack:
        return exchange_stack(call);
    case SYS_rt_sigpending:
        return list_pending(call);
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return wait_for_signal(call);
    case SYS_kill:
        return send_to_process(call, signal_from_self(call->context, (int)a[1], SI_USER));
    case SYS_tkill:
        return send_to_thread(call, is_this_process((pid_t)a[0]) ? getpid() : 0, (pid_t)a[0],
                              signal_from_self(call->context, (int)a[1], SI_TKILL));
    case SYS_tgkill:
        return send_to_thread(call, (pid_t)a[0], (pid_t)a[1],
                              signal_from_self(call->context, (int)a[2], SI_TKILL));
    case SYS_pidfd_send_signal:
        return send_by_descriptor(call);
    case SYS_signalfd4:
        return open_signal_descriptor(call);
    case SYS_mq_notify:
        outside_expect(call->context);
        signals_of(call->context)->has_queue = true;
        return call_now(call);
    }
    return send_queued(call);
}
