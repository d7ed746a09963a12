/* Keeps a table of each context's children, without a lock, since signal handlers read it. A change
 * in a child is found by waitid with WNOWAIT, which leaves the status for the context's own wait.
 * The courier (signals/courier.h) watches the children on pidfds. */
#include "children.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "base/proc_file.h"
#include "base/process.h"
#include "berth.h"
#include "call.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/resource.h"
#include "signals/courier.h"
#include "signals/mailbox.h"
#include "signals/outside.h"
#include "signals/sending.h"
#include "signals/state.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_CHILDREN = 1 << 15,
    MOST_POLLED = 64,
    /* A pidfd does not tell of a child that has stopped, so children are also checked this
     * often. */
    LOOK_EVERY_NS = 10000000,
    ANY_CHANGE = WEXITED | WSTOPPED | WCONTINUED
};

struct child {
    _Atomic pid_t id;      /* 0 while the record is free */
    atomic_int descriptor; /* its pidfd; 0 until one is needed */
    atomic_int announced;  /* the si_code of the last change that has been announced */
    bool is_saved;         /* it existed at the latest checkpoint */
};

struct children {
    _Atomic(void *) table;
    atomic_uint end; /* no record from here on has ever been used */
    atomic_uint count;
    atomic_uint starting; /* between children_begin_start and children_end_start */
    atomic_bool are_watched;
    _Atomic pid_t recent[8]; /* children that have gone, whose last signal may be on its way */
};

#define FOR_EACH_RECORD(child, context)                                                            \
    for (struct child * (child) = children_of(context)->table;                                     \
         (child) &&                                                                                \
         (child) < (struct child *)children_of(context)->table + children_of(context)->end;        \
         (child)++)

static struct children *children_of(const struct context *context) {
    return resource_state(context, &children_resource);
}

static void forget(const struct context *context, struct child *child) {
    struct children *own = children_of(context);
    int descriptor = atomic_exchange(&child->descriptor, 0);
    pid_t id = child->id;
    if (descriptor)
        SYSTEM_CALL(SYS_close, descriptor);
    if (id)
        own->recent[(unsigned)id % COUNT(own->recent)] = id;
    own->count -= atomic_exchange(&child->id, 0) != 0;
    child->is_saved = false;
}

static bool has_ended(int code) {
    return code == CLD_EXITED || code == CLD_KILLED || code == CLD_DUMPED;
}

/* waitid for one child, without blocking. si_pid is 0 if nothing has happened. A child that has
 * been reaped, here or by other code, is forgotten. */
static long look_at(const struct context *context, struct child *child, int options, siginfo_t *out,
                    uintptr_t usage) {
    *out = (siginfo_t){0};
    pid_t id = child->id;
    long result = id ? SYSTEM_CALL(SYS_waitid, P_PID, id, out, options | WNOHANG, usage) : -ECHILD;
    if (id &&
        (result == -ECHILD || (!(options & WNOWAIT) && out->si_pid && has_ended(out->si_code))))
        forget(context, child);
    return result;
}

/* Does what the kernel does when a child changes state: sends SIGCHLD once, and reaps the child if
 * the context's action asks for that. */
static void announce(struct context *context, struct child *child) {
    const struct action *action = signal_action(context, SIGCHLD);
    siginfo_t info;
    if (child->id == signals_of(context)->successor ||
        look_at(context, child, ANY_CHANGE | WNOWAIT | __WALL, &info, 0) || !info.si_pid ||
        atomic_exchange(&child->announced, info.si_code) == info.si_code)
        return;
    if (has_ended(info.si_code) && (action->handler == SIG_IGN || (action->flags & SA_NOCLDWAIT)))
        look_at(context, child, WEXITED | __WALL, &(siginfo_t){0}, 0);
    if (action->handler != SIG_IGN && (has_ended(info.si_code) || !(action->flags & SA_NOCLDSTOP)))
        signal_send(context, NULL, &info);
}

/* Whether a thread is waiting for the child. That thread then announces it, so that it gets the
 * child first and the signal afterwards, as in a process. */
static bool is_awaited(const struct context *context, const struct child *child) {
    FOR_EACH_MEMBER (member, context)
        if (member->depth && (member->awaited_child == -1 || member->awaited_child == child->id))
            return true;
    return false;
}

void children_announce(struct context *context) {
    FOR_EACH_RECORD (child, context)
        if (child->id && !has_ended(child->announced) && !is_awaited(context, child))
            announce(context, child);
}

/* Lists the pidfds of up to MOST_POLLED children for poll. Each becomes ready when its child
 * ends. */
static size_t list_living(const struct context *context, bool skips_awaited, struct pollfd *out) {
    size_t count = 0;
    FOR_EACH_RECORD (child, context) {
        if (!child->id || has_ended(child->announced) || count == MOST_POLLED ||
            (skips_awaited && is_awaited(context, child)))
            continue;
        long descriptor = child->descriptor ? 0 : SYSTEM_CALL(SYS_pidfd_open, child->id, 0);
        if (descriptor > 0 &&
            !atomic_compare_exchange_strong(&child->descriptor, &(int){0}, (int)descriptor))
            SYSTEM_CALL(SYS_close, descriptor);
        if (child->descriptor)
            out[count++] = (struct pollfd){child->descriptor, POLLIN};
    }
    return count;
}

static void wait_as_courier(struct context *context, uint64_t mask) {
    struct pollfd living[MOST_POLLED];
    bool is_running = !context->life.stop && context->life.epoch != EPOCH_FROZEN;
    SYSTEM_CALL(SYS_ppoll, living, is_running ? list_living(context, true, living) : 0,
                children_of(context)->count ? &(struct timespec){.tv_nsec = LOOK_EVERY_NS} : NULL,
                &mask, sizeof mask);
    if (!context->life.stop && context->life.epoch != EPOCH_FROZEN)
        children_announce(context);
}

void children_watch(struct context *context) {
    children_of(context)->are_watched = true;
    if (children_of(context)->count) {
        children_announce(context);
        courier_start(context, wait_as_courier);
    }
}

bool children_begin_start(struct context *context) {
    struct children *own = children_of(context);
    if (!map_once(&own->table, MOST_CHILDREN * sizeof(struct child)) || !mailbox_open(context) ||
        own->count + own->starting >= MOST_CHILDREN)
        return false;
    outside_expect(context);
    if (own->are_watched)
        courier_start(context, wait_as_courier);
    own->starting++;
    return true;
}

/* A child that shares its parent's memory calls this itself. */
void children_end_start(struct context *context, pid_t id) {
    struct children *own = children_of(context);
    struct child *child = own->table;
    while (id > 0 && !atomic_compare_exchange_strong(&child->id, &(pid_t){0}, id))
        child++;
    unsigned after = id > 0 ? (unsigned)(child - (struct child *)own->table) + 1 : 0;
    if (after)
        child->announced = 0;
    for (unsigned end = own->end;
         end < after && !atomic_compare_exchange_weak(&own->end, &end, after);) {
    }
    own->count += id > 0;
    own->starting--;
    /* Wakes the courier, so that it polls the new child too. */
    const struct member *courier = signals_of(context)->courier;
    if (courier && own->are_watched)
        SYSTEM_CALL(SYS_tgkill, recorded_process(), courier->thread, STOP_SIGNAL);
}

static bool matches(const struct child *child, idtype_t kind, pid_t id) {
    if (!child->id || kind == P_ALL)
        return child->id != 0;
    if (kind == P_PID)
        return child->id == id;
    return getpgid(child->id) == (id ? id : getpgrp());
}

/* Looks once at each child that matches. If one has changed, `out` describes it. Otherwise this
 * gives how many there are to wait for, with one of them in *id; or a negative errno. */
static long look_at_all(struct call *call, idtype_t kind, pid_t *id, int options, siginfo_t *out,
                        uintptr_t usage) {
    pid_t wanted = *id;
    long count = 0;
    *out = (siginfo_t){0};
    FOR_EACH_RECORD (child, call->context) {
        if (!matches(child, kind, wanted))
            continue;
        announce(call->context, child);
        *id = child->id;
        long result = look_at(call->context, child, options, out, usage);
        if (out->si_pid || (result && result != -ECHILD))
            return result ? result : 1;
        count += !result;
    }
    return count ? count : -ECHILD;
}

long children_wait(struct call *call, idtype_t kind, pid_t id, int options, siginfo_t *out,
                   uintptr_t usage) {
    struct pollfd living[MOST_POLLED];
    struct member *member = call->member;
    for (long waited = 0;;) {
        pid_t one = id;
        long count = look_at_all(call, kind, &one, options, out, usage);
        member->awaited_child = 0;
        if (out->si_pid)
            mailbox_settle(call->context, member);
        if (count < 0 || out->si_pid || (options & WNOHANG))
            return count < 0 ? count : 0;
        if (waited == -EINTR)
            return waited;
        member->awaited_child = kind == P_PID ? id : -1;
        /* The kernel can wait for a single child by its id. A wait for any child, or for a group,
         * could take one of the host's, so several are polled. */
        if (count == 1 && (kind == P_PID || !call->context->life.threads_running)) {
            waited = CALL_WAITING(call, SYS_waitid, P_PID, one, out, options | WNOWAIT);
            continue;
        }
        /* Unlike a wait, ppoll is not restarted after a handler with SA_RESTART. So the loop goes
         * on unless a handler without that flag has run. */
        member->was_interrupted = false;
        CALL_WAITING(call, SYS_ppoll, living, list_living(call->context, false, living),
                     &(struct timespec){.tv_nsec = LOOK_EVERY_NS}, NULL, sizeof(uint64_t));
        waited = member->was_interrupted ? -EINTR : 0;
        FOR_EACH_RECORD (child, call->context)
            if (child->id && !matches(child, kind, id))
                announce(call->context, child);
    }
}

void children_signal_group(const struct context *context, int number) {
    FOR_EACH_RECORD (child, context)
        if (matches(child, P_PGID, 0))
            SYSTEM_CALL(SYS_kill, child->id, number);
}

/* The file reads "id (name) state parent ...", and the name may contain parentheses. 0 on
 * failure. */
static pid_t parent_of(pid_t process) {
    char text[128];
    proc_file_read(text, sizeof text, "/proc/%d/stat", process);
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* A child's id moves from the mailbox's births to the table, and from there to `recent`. Another
 * thread may be moving it now, and clears a place only after filling the next. So the three must be
 * read in this order. */
static bool is_child(const struct context *context, pid_t process) {
    const struct children *own = children_of(context);
    if (own->starting && mailbox_has_birth(context, process))
        return true;
    FOR_EACH_RECORD (child, context)
        if (child->id == process)
            return true;
    return own->recent[(unsigned)process % COUNT(own->recent)] == process;
}

bool children_include(const struct context *context, pid_t process) {
    for (; children_of(context)->table && process > 1 && process != getpid();
         process = parent_of(process))
        if (is_child(context, process))
            return true;
    return false;
}

static void *collect(void *child) {
    SYSTEM_CALL(SYS_waitid, P_PID, child, &(siginfo_t){0}, WEXITED | __WALL);
    return NULL;
}

/* The children go on, as those of a process do when it ends. A thread waits for each, so that none
 * becomes a zombie. */
static void orphan(struct context *context, bool saved_too) {
    pthread_t thread;
    FOR_EACH_RECORD (child, context) {
        if (child->is_saved && !saved_too)
            continue;
        look_at(context, child, WEXITED | __WALL, &(siginfo_t){0}, 0);
        if (child->id && quiet_thread_start(&thread, collect, (void *)(uintptr_t)child->id) == 0)
            pthread_detach(thread);
        forget(context, child);
    }
    children_of(context)->starting = 0;
}

static void orphan_all(struct context *context) {
    orphan(context, true);
}

/* Marks the present children. A restore leaves the context those, and orphans the later ones. */
static berth_status save(struct context *context, void **saved) {
    FOR_EACH_RECORD (child, context)
        child->is_saved = child->id != 0;
    return save_bytes(saved, (void *)&children_of(context)->are_watched, sizeof(bool));
}

static berth_status restore(struct context *context, void *are_watched) {
    orphan(context, false);
    children_of(context)->are_watched = *(const bool *)are_watched;
    return BERTH_OK;
}

static void free_table(struct context *context) {
    if (children_of(context)->table)
        munmap(children_of(context)->table, MOST_CHILDREN * sizeof(struct child));
}

static void forget_all(struct context *context) {
    FOR_EACH_RECORD (child, context)
        forget(context, child);
}

const struct resource children_resource = {RESOURCE_STATE(struct children),
                                           .is_contained = true,
                                           .undo = orphan_all,
                                           .free = free_table,
                                           .save = save,
                                           .restore = restore,
                                           .after_fork = forget_all};
