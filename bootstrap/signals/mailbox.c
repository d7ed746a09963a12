/* A mailbox is a queue (queue.h) in a shared mapping. The child adds its signal and sends the host
 * STOP_SIGNAL, whose handler passes the mail on with signal_send. */
#include "mailbox.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "berth.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/resource.h"
#include "lock.h"
#include "outside.h"
#include "queue.h"
#include "sending.h"
#include "state.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct mailbox {
    _Atomic pid_t host; /* the process that collects the mail */
    atomic_uint count;
    _Atomic pid_t births[256]; /* the ids of recent children, each at its id modulo the size */
    struct queue queue;
};

struct mailbox_state {
    _Atomic(struct mailbox *) shared;
};

/* How many threads are passing on a signal from another process. mailbox_settle waits for them. */
static atomic_uint arrivals;

static struct mailbox_state *state_of(const struct context *context) {
    return resource_state(context, &mailbox_resource);
}

/* NULL unless the mailbox is this process's. A child that the host has forked still sees its
 * parent's mailbox, and must leave that alone. */
static struct mailbox *own_mailbox(const struct context *context) {
    struct mailbox *mailbox = state_of(context)->shared;
    return mailbox && mailbox->host == getpid() ? mailbox : NULL;
}

bool mailbox_open(struct context *context) {
    sigset_t mask;
    if (own_mailbox(context))
        return true;
    signal_lock(&mask);
    struct mailbox *mailbox = state_of(context)->shared;
    if (!own_mailbox(context))
        mailbox =
            mmap(mailbox, sizeof *mailbox, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | (mailbox ? MAP_FIXED : 0), -1, 0);
    if (mailbox != MAP_FAILED) {
        mailbox->host = getpid();
        state_of(context)->shared = mailbox;
    }
    signal_unlock(&mask);
    return mailbox != MAP_FAILED;
}

void mailbox_note_birth(const struct context *context) {
    struct mailbox *mailbox = state_of(context)->shared;
    if (mailbox)
        mailbox->births[(unsigned)getpid() % COUNT(mailbox->births)] = getpid();
}

bool mailbox_has_birth(const struct context *context, pid_t child) {
    const struct mailbox *mailbox = state_of(context)->shared;
    return mailbox && mailbox->births[(unsigned)child % COUNT(mailbox->births)] == child;
}

/* The program of `berth run` is its process, so real signals are right for it. */
bool mailbox_takes(const struct context *context, pid_t process, int number) {
    const struct mailbox *mailbox = state_of(context)->shared;
    return mailbox && process == mailbox->host && number > 0 && number < NSIG &&
           !signals_of(context)->is_the_program;
}

long mailbox_post(const struct context *context, const siginfo_t *info) {
    struct mailbox *mailbox = state_of(context)->shared;
    /* The kernel is asked first, so that a signal which it would refuse is never queued. */
    long refusal = SYSTEM_CALL(SYS_kill, mailbox->host, 0);
    if (refusal)
        return refusal;
    if (queue_add(&mailbox->queue, &mailbox->count, NULL, info) < 0)
        return -EAGAIN;
    return SYSTEM_CALL(SYS_kill, mailbox->host, STOP_SIGNAL);
}

void arrival_begin(void) {
    arrivals++;
}

void arrival_end(void) {
    arrivals--;
}

void arrivals_reset_after_fork(void) {
    arrivals = 0;
}

static void collect(struct context *context) {
    struct mailbox *mailbox = own_mailbox(context);
    siginfo_t info;
    arrival_begin();
    while (mailbox && queue_take(&mailbox->queue, &mailbox->count, NULL, UINT64_MAX, &info))
        signal_send(context, NULL, &info);
    arrival_end();
}

static bool has_mail(struct context *context, void *unused) {
    (void)unused;
    const struct mailbox *mailbox = own_mailbox(context);
    return mailbox && queue_pending(&mailbox->queue, NULL);
}

/* Mail is announced by kill, which gives SI_USER. berth's own rings and timers have other codes. */
void mailboxes_note_signal(const siginfo_t *info) {
    if (info->si_code != SI_USER)
        return;
    for (struct context *context; (context = outside_find(has_mail, NULL));) {
        collect(context);
        outside_let_go(context);
    }
}

/* The real mask is put back last. The thread then hears any ring, and takes the real signals that
 * are pending for the process, even if the kernel has woken another thread for them. */
void mailbox_settle(struct context *context, const struct member *member) {
    if (!state_of(context)->shared)
        return;
    uint64_t mask = real_mask_set(SIG_BLOCK, UINT64_MAX);
    collect(context);
    while (arrivals)
        sched_yield();
    if (signal_is_due(context, member)) /* an earlier ring may have found it busy, as in fork */
        thread_ring(member->thread);
    real_mask_set(SIG_SETMASK, mask);
}

/* After a restore, as after a fork, no signal is pending. */
static berth_status restore(struct context *context, void *unused) {
    (void)unused;
    struct mailbox *mailbox = own_mailbox(context);
    if (mailbox)
        queue_discard(&mailbox->queue, &mailbox->count, UINT64_MAX);
    return BERTH_OK;
}

static void unmap(struct context *context) {
    struct mailbox *mailbox = atomic_exchange(&state_of(context)->shared, NULL);
    if (mailbox)
        munmap(mailbox, sizeof *mailbox);
}

/* In another PID namespace the host's id means another process, so a child there gives up the
 * mailbox. The first process of such a namespace is known by having no parent that it can see. */
static void leave_if_host_is_unseen(struct context *context) {
    if (state_of(context)->shared && getppid() == 0)
        unmap(context);
}

const struct resource mailbox_resource = {RESOURCE_STATE(struct mailbox_state),
                                          .is_contained = true, .free = unmap, .restore = restore,
                                          .after_fork = leave_if_host_is_unseen};
