/* The sending side of state.h's scheme. It chooses a thread, queues the signal and rings that
 * thread; delivery.c goes on from there. A signal without a handler is acted on at once if it is
 * not blocked or awaited. */
#include "sending.h"

#include "arch/calls.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "machine.h"
#include "queue.h"
#include "state.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

siginfo_t signal_from_self(const struct context *context, int number, int code) {
    siginfo_t info = {.si_signo = number, .si_code = code};
    info.si_pid = context_process_id(context);
    info.si_uid = getuid();
    return info;
}

void thread_ring(pid_t thread) {
    if (thread > 0)
        SYSTEM_CALL(SYS_tgkill, getpid(), thread, STOP_SIGNAL);
}

bool signal_is_due(const struct context *context, const struct member *member) {
    const struct queue *queue = signals_of(context)->queue;
    return context->members.signals_queued &&
           ((queue_pending(queue, member) | queue_pending(queue, NULL)) & ~member->mask);
}

/* A context cannot be paused apart from the host. So SIGSTOP and its kin pause the process if the
 * context is its program, and otherwise do nothing. */
void signal_act_without_handler(struct context *context, int number) {
    if (signal_action(context, number)->handler != SIG_DFL ||
        (signal_bit(number) & HARMLESS_SIGNALS))
        return;
    if (!(signal_bit(number) & PAUSING_SIGNALS))
        context->containment->kill(context, number);
    else if (signals_of(context)->is_the_program)
        SYSTEM_CALL(SYS_kill, getpid(), SIGSTOP);
}

/* How well a thread suits a signal that is for the whole context; 0 if it cannot take it. As the
 * kernel prefers a process's first thread, this prefers the host's threads. */
static int suitability(const struct member *member, uint64_t bit) {
    if (member->thread <= 0 || (!member->depth && !member->is_bare))
        return 0;
    if (member->mask & bit & ~member->awaited)
        return 0;
    return 1 + (member->handle == current_thread()) + (member->is_own ? 0 : 2) +
           (member->depth ? 4 : 0);
}

/* The thread to ring for a signal that is for the whole context, or NULL. Between calls, the
 * courier stands in for the host's threads. *is_taken says whether the signal is unblocked
 * anywhere, if only for a thread of the host's that has yet to call. */
static struct member *find_taker(const struct context *context, uint64_t bit, bool *is_taken) {
    struct member *best = NULL;
    int highest = 0;
    bool has_caller = false;
    FOR_EACH_MEMBER (member, context) {
        int each = suitability(member, bit);
        has_caller |= member->depth && !member->is_own;
        if (each > highest) {
            best = member;
            highest = each;
        }
    }
    *is_taken = best || (!has_caller && !(context->members.outside_mask & bit));
    return best || !*is_taken ? best : signals_of(context)->courier;
}

/* Writes the signal to the context's signalfd for it, which is one end of a pair of sockets. False
 * if there is none, or it takes no more. */
static bool feed(const struct context *context, const siginfo_t *info) {
    int socket = signals_of(context)->feeds[info->si_signo - 1];
    struct signalfd_siginfo record = {.ssi_signo = (uint32_t)info->si_signo,
                                      .ssi_code = info->si_code,
                                      .ssi_pid = (uint32_t)info->si_pid,
                                      .ssi_uid = info->si_uid,
                                      .ssi_status = info->si_status,
                                      .ssi_int = info->si_int,
                                      .ssi_ptr = (uintptr_t)info->si_ptr};
    return socket &&
           SYSTEM_CALL(SYS_sendto, socket, &record, sizeof record, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

int signal_send(struct context *context, struct member *target, const siginfo_t *info) {
    struct signal_state *state = signals_of(context);
    uint64_t bit = signal_bit(info->si_signo);
    if (state->successor)
        SYSTEM_CALL(SYS_kill, state->successor, info->si_signo);
    if (state->successor || context->life.stop)
        return 0;
    bool is_taken = target && !(target->mask & bit & ~target->awaited);
    struct member *taker = target ? target : find_taker(context, bit, &is_taken);
    if (is_taken && !(taker && (taker->awaited & bit)) &&
        !action_is_handler(signal_action(context, info->si_signo))) {
        signal_act_without_handler(context, info->si_signo);
        return 0;
    }
    if (!is_taken && feed(context, info))
        return 0;
    struct queue *queue = map_once(&state->queue, sizeof *queue);
    int result = queue ? queue_add(queue, &context->members.signals_queued, target, info) : -1;
    /* A thread may have changed its mask meanwhile, and not have seen the signal. */
    if (!target)
        taker = find_taker(context, bit, &is_taken);
    if (taker && (!target || !(target->mask & bit & ~target->awaited)))
        thread_ring(taker->thread);
    return result;
}

void signals_send_on(struct context *context) {
    bool is_taken = false;
    for (uint64_t pending = queue_pending(signals_of(context)->queue, NULL); pending;
         pending &= pending - 1) {
        const struct member *taker = find_taker(context, pending & -pending, &is_taken);
        if (taker)
            thread_ring(taker->thread);
    }
}
