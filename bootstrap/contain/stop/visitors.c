/* Keeps the visitors on a list that only grows, and needs no lock. It also gives each thread a
 * signal stack, and fences the other threads with membarrier, so that the usual visit needs no
 * fence. */
#include "visitors.h"

#include "arch/pages.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "context/context.h"
#include "context/frame.h"
#include "glibc/shelter.h"
#include "signals/state.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SIGNAL_STACK = 256 << 10, /* the context's own handlers may run on it too */
    SMALLEST_USABLE = 64 << 10,
    SETTLING_NS = 1000000
};

static _Atomic(struct visitor *) all;
static THREAD_LOCAL struct visitor *own;

/* Frees the record as its thread ends. The signal stack stays with the record, for the next
 * thread. */
static void give_record_up(void) {
    stack_t current;
    if (own->signal_stack && sigaltstack(NULL, &current) == 0 && current.ss_sp == own->signal_stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    own->is_ready = false;
    own->heeds_interrupts = false;
    own->context = own->unfenced_visit = NULL;
    own->thread = 0;
    own = NULL;
}

static struct visitor *new_record(pid_t thread) {

    struct visitor *record = calloc(1, sizeof *record);
    if (!record)
        return NULL;
    *record = (struct visitor){all, thread};
    while (!atomic_compare_exchange_weak(&all, &record->next, record)) {
    }
    return record;
}

struct visitor *visitor_self(void) {
    static const struct thread_end giving_up = {THREAD_END_MEMORY, give_record_up};
    if (own)
        return own;
    pid_t thread = gettid();
    struct visitor *record = all;
    while (record && (record->thread ||
                      !atomic_compare_exchange_strong(&record->thread, &(pid_t){0}, thread)))
        record = record->next;
    if ((own = record ? record : new_record(thread)))
        at_thread_end(&giving_up);
    return own;
}

/* A stack overflow leaves no room for the handler on the thread's own stack. */
static bool give_signal_stack(struct visitor *record) {
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && !(current.ss_flags & SS_DISABLE) &&
        (current.ss_size >= SMALLEST_USABLE || (current.ss_flags & SS_ONSTACK)))
        return true;
    if (!record->signal_stack) {
        char *memory = mmap(NULL, page_size() + SIGNAL_STACK, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
        if (memory == MAP_FAILED)
            return false;
        mprotect(memory + page_size(), SIGNAL_STACK, PROT_READ | PROT_WRITE);
        record->signal_stack = memory + page_size();
    }
    return sigaltstack(&(stack_t){record->signal_stack, 0, SIGNAL_STACK}, NULL) == 0;
}

static OUT_OF_LINE struct visitor *make_ready(void) {
    int error = errno;
    if (!visitor_self())
        return NULL;
    real_mask_set(SIG_UNBLOCK, CRASH_SIGNALS | signal_bit(STOP_SIGNAL));
    stack_room(); /* so that a handler finds the stack's bounds known */
    own->is_ready = give_signal_stack(own);
    errno = error;
    return own;
}

struct visitor *visitor_ready(void) {
    return USUALLY(own && own->is_ready) ? own : make_ready();
}

static bool has_others(void) {
    for (const struct visitor *record = all; record; record = record->next)
        if (record != own && record->thread > 0)
            return true;
    return false;
}

static bool membarrier(int command) {
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

/* Registering for membarrier may take milliseconds, so that waits for the first need. Where the
 * call is forbidden, a pause of a millisecond serves instead, since no processor holds a store back
 * for anything like that long. */
void visitors_settle(void) {
    int error = errno;
    if (has_others() && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) &&
        !(membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
          membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)))
        for (uint64_t start = monotonic_ns(); monotonic_ns() - start < SETTLING_NS;)
            sched_yield();
    errno = error;
}

bool visitors_have_unfenced_visit(const struct context *context) {
    const struct visitor *record = all;
    while (record && record->unfenced_visit != context)
        record = record->next;
    return record != NULL;
}

/* A thread that leaves the context meanwhile waits for its signallers, so that the signal does not
 * interrupt the host's code. */
void visitors_signal(const struct context *context) {
    for (struct visitor *record = all; record; record = record->next) {
        if (record == own || record->context != context)
            continue;
        record->signallers++;
        if (record->context == context)
            tgkill(getpid(), record->thread, STOP_SIGNAL);
        record->signallers--;
    }
}

void visitors_signal_heeding(void) {
    for (struct visitor *record = all; record; record = record->next)
        if (record->heeds_interrupts && record->context)
            tgkill(getpid(), record->thread, STOP_SIGNAL);
}

void visitors_reset_after_fork(void) {
    for (struct visitor *record = all; record; record = record->next) {
        record->signallers = 0;
        if (record == own) {
            record->thread = gettid();
        } else {
            record->context = record->unfenced_visit = NULL;
            record->is_ready = false;
            /* No later thread gets the record of one that has stayed with the parent. */
            record->thread = record->thread ? -1 : 0;
        }
    }
}
