/* Keeps a context's limits, priority and groups as records, which it reads back and its children
 * get. A setting of one thread goes to the kernel if the thread is the context's own. */
#include "settings.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "berth.h"
#include "call.h"
#include "context/context.h"
#include "context/members.h"
#include "context/resource.h"
#include "machine.h"
#include "signals/state.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_GROUPS = 32
};

struct settings {
    struct rlimit limits[RLIMIT_NLIMITS];
    uint32_t has_limits; /* a bit for each limit that it has set; the others are the host's */
    bool has_priority;
    int priority;
    bool is_not_dumpable;
    int death_signal;
    bool has_groups;
    int group_count;
    gid_t groups[MOST_GROUPS];
};

static struct settings *settings_of(const struct context *context) {
    return resource_state(context, &setting_resource);
}

static struct rlimit limit_of(const struct context *context, unsigned resource) {
    struct rlimit limit = settings_of(context)->limits[resource];
    if (!(settings_of(context)->has_limits >> resource & 1))
        getrlimit(resource, &limit);
    return limit;
}

size_t setting_stack_size(const struct context *context) {
    const rlim_t usual = 8 << 20;
    const rlim_t most = 256 << 20;
    rlim_t limit = limit_of(context, RLIMIT_STACK).rlim_cur;
    if (limit == RLIM_INFINITY)
        return usual;
    return limit < most ? limit : most;
}

rlim_t setting_descriptor_limit(const struct context *context) {
    const struct settings *own = settings_of(context);
    return own->has_limits >> RLIMIT_NOFILE & 1 ? own->limits[RLIMIT_NOFILE].rlim_cur
                                                : RLIM_INFINITY;
}

static long exchange_limit(struct context *context, unsigned resource, uintptr_t next_at,
                           uintptr_t old_at) {
    struct rlimit next;
    if (resource >= RLIMIT_NLIMITS)
        return -EINVAL;
    struct rlimit old = limit_of(context, resource);
    if (next_at) {
        if (!guest_read(&next, next_at, sizeof next))
            return -EFAULT;
        if (next.rlim_cur > next.rlim_max)
            return -EINVAL;
        if (next.rlim_max > old.rlim_max && (geteuid() != 0 || resource == RLIMIT_NOFILE))
            return -EPERM;
        settings_of(context)->limits[resource] = next;
        settings_of(context)->has_limits |= 1U << resource;
    }
    return guest_give(old_at, &old, sizeof old, 0);
}

static bool is_in_this_process(pid_t id) {
    return !id || SYSTEM_CALL(SYS_tgkill, getpid(), id, 0) == 0;
}

/* Whether that thread is the host's, so that a change to it would outlast the context. 0 is the
 * calling thread. */
static bool is_hosts_thread(const struct call *call, uintptr_t thread) {
    const struct member *member =
        (pid_t)thread ? member_with_id(call->context, (pid_t)thread) : call->member;
    return is_in_this_process((pid_t)thread) && !(member && member->is_own);
}

static long unless_hosts(struct call *call, uintptr_t thread) {
    return is_hosts_thread(call, thread) && !signals_of(call->context)->is_the_program
               ? -EPERM
               : call_now(call);
}

/* A thread of the host's may set its own affinity during a guarded call, since the host's is put
 * back as the thread leaves (settings_restore_affinity). */
static long set_affinity(struct call *call) {
    struct member *member = call->member;
    if (!is_hosts_thread(call, call->a[0]))
        return call_now(call);
    if ((pid_t)call->a[0] == getpid() || (pid_t)call->a[0] == gettid())
        call->a[0] = 0;
    if (call->a[0] || member->is_own || member->is_bare)
        return -EPERM;
    if (!member->hosts_affinity && (member->hosts_affinity = calloc(1, sizeof(cpu_set_t))))
        sched_getaffinity(0, sizeof(cpu_set_t), member->hosts_affinity);
    return member->hosts_affinity ? call_now(call) : -ENOMEM;
}

void settings_restore_affinity(struct member *member) {
    SYSTEM_CALL(SYS_sched_setaffinity, 0, sizeof(cpu_set_t), member->hosts_affinity);
    free(member->hosts_affinity);
    member->hosts_affinity = NULL;
}

/* getpriority and setpriority. The system call gives 20 minus the priority, so that no result is
 * negative. */
static long exchange_priority(struct call *call) {
    struct settings *own = settings_of(call->context);
    if (call->a[0] != PRIO_PROCESS)
        return call->number == SYS_getpriority ? call_now(call) : -EPERM;
    if (!is_hosts_thread(call, call->a[1]))
        return call_now(call);
    long old = own->has_priority ? 20 - own->priority : SYSTEM_CALL(SYS_getpriority, PRIO_PROCESS);
    int next = (int)call->a[2] > 19 ? 19 : (int)call->a[2];
    if (call->number == SYS_getpriority)
        return old;
    if (20 - next > old && geteuid() != 0)
        return -EACCES;
    own->priority = next < -20 ? -20 : next;
    own->has_priority = true;
    return 0;
}

/* A thread of the host's keeps its real name, and the context reads back the one that it has
 * set. */
static long name_thread(struct call *call) {
    char *name = call->member->name;
    char next[sizeof call->member->name] = "";
    if (call->member->is_own || (call->a[0] == PR_GET_NAME && !*name))
        return call_now(call);
    if (call->a[0] == PR_GET_NAME)
        return guest_give(call->a[1], name, sizeof next, 0);
    if (guest_read_text(next, call->a[1], sizeof next - 1) < 0)
        return -EFAULT;
    memcpy(name, next, sizeof next);
    return 0;
}

static long control_process(struct call *call) {
    static const int harmless[] = {PR_GET_KEEPCAPS,     PR_GET_SECCOMP,          PR_CAPBSET_READ,
                                   PR_GET_SECUREBITS,   PR_GET_TIMERSLACK,       PR_GET_TID_ADDRESS,
                                   PR_GET_NO_NEW_PRIVS, PR_GET_CHILD_SUBREAPER,  PR_GET_THP_DISABLE,
                                   PR_GET_TIMING,       PR_GET_SPECULATION_CTRL, PR_SET_VMA};
    struct settings *own = settings_of(call->context);
    int option = (int)call->a[0];
    for (size_t i = 0; i < COUNT(harmless); i++)
        if (option == harmless[i])
            return call_now(call);
    switch (option) {
    case PR_SET_NAME:
    case PR_GET_NAME:
        return name_thread(call);
    case PR_SET_DUMPABLE:
        own->is_not_dumpable = !call->a[1];
        return 0;
    case PR_GET_DUMPABLE:
        return !own->is_not_dumpable;
    case PR_SET_PDEATHSIG:
        own->death_signal = (int)call->a[1];
        return 0;
    case PR_GET_PDEATHSIG:
        return guest_give(call->a[1], &own->death_signal, sizeof own->death_signal, 0);
    case PR_SET_TIMERSLACK:
        return unless_hosts(call, 0);
    }
    return -EPERM;
}

/* Only root may set groups, and root's access to files does not depend on them. So it is enough
 * that the context reads its groups back, and that its children get them. */
static long set_groups(struct settings *own, unsigned count, uintptr_t list) {
    gid_t groups[MOST_GROUPS];
    /* This asks whether the call is allowed: the kernel checks the caller's rights before it finds
     * the count invalid. */
    if (geteuid() != 0 || SYSTEM_CALL(SYS_setgroups, -1) == -EPERM)
        return -EPERM;
    if (count > MOST_GROUPS)
        return count > NGROUPS_MAX ? -EINVAL : -EPERM;
    if (!guest_read(groups, list, count * sizeof *groups))
        return -EFAULT;
    memcpy(own->groups, groups, count * sizeof *groups);
    own->group_count = (int)count;
    own->has_groups = true;
    return 0;
}

static long get_groups(const struct call *call) {
    const struct settings *own = settings_of(call->context);
    int room = (int)call->a[0];
    if (!own->has_groups)
        return call_now(call);
    if (room && room < own->group_count)
        return -EINVAL;
    return guest_give(room ? call->a[1] : 0, own->groups,
                      (size_t)own->group_count * sizeof *own->groups, own->group_count);
}

/* setuid and its kin succeed only if they change nothing. */
static long keep_ids(long number, const uintptr_t *arguments) {
    bool is_user = number == SYS_setuid || number == SYS_setreuid || number == SYS_setresuid;
    size_t count = 1;
    if (number == SYS_setreuid || number == SYS_setregid)
        count = 2;
    if (number == SYS_setresuid || number == SYS_setresgid)
        count = 3;
    if (count == 1 && (uid_t)arguments[0] == (uid_t)-1)
        return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        uid_t id = (uid_t)arguments[i];
        bool is_current =
            is_user ? id == getuid() && id == geteuid() : id == getgid() && id == getegid();
        if (id != (uid_t)-1 && !is_current)
            return -EPERM;
    }
    return 0;
}

/* For personality, setfsuid and setfsgid, -1 only reads the setting. The last case is
 * arch_prctl. */
static long change_thread(struct call *call) {
    const uintptr_t *a = call->a;
    switch (call->number) {
    case SYS_sched_setaffinity:
        return set_affinity(call);
    case SYS_sched_setparam:
    case SYS_sched_setscheduler:
    case SYS_sched_setattr:
        return unless_hosts(call, a[0]);
    case SYS_ioprio_set:
        return unless_hosts(call, a[1]);
    case SYS_set_mempolicy:
        return unless_hosts(call, 0);
    case SYS_personality:
        return (int)a[0] == -1 ? call_now(call) : -EPERM;
    case SYS_setfsuid:
        return SYSTEM_CALL(SYS_setfsuid, -1);
    case SYS_setfsgid:
        return SYSTEM_CALL(SYS_setfsgid, -1);
    }
    return moves_thread_pointer(a[0]) ? -EPERM : call_now(call);
}

long setting_call(struct call *call) {
    const uintptr_t *a = call->a;
    switch (call->number) {
    case SYS_getpid:
        return context_process_id(call->context);
    case SYS_getrlimit:
        return exchange_limit(call->context, (unsigned)a[0], 0, a[1]);
    case SYS_setrlimit:
        return exchange_limit(call->context, (unsigned)a[0], a[1], 0);
    case SYS_prlimit64:
        return is_in_this_process((pid_t)a[0])
                   ? exchange_limit(call->context, (unsigned)a[1], a[2], a[3])
                   : call_now(call);
    case SYS_prctl:
        return control_process(call);
    case SYS_getpriority:
    case SYS_setpriority:
        return exchange_priority(call);
    case SYS_setsid:
    case SYS_setpgid:
        return (call->number == SYS_setsid || is_in_this_process((pid_t)a[0])) &&
                       !signals_of(call->context)->is_the_program
                   ? -EPERM
                   : call_now(call);
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
        return keep_ids(call->number, a);
    case SYS_setgroups:
        return set_groups(settings_of(call->context), (unsigned)a[0], a[1]);
    case SYS_getgroups:
        return get_groups(call);
    }
    return change_thread(call);
}

void settings_apply(const struct context *context) {
    const struct settings *own = settings_of(context);
    for (unsigned resource = 0; resource < RLIMIT_NLIMITS; resource++)
        if (own->has_limits >> resource & 1)
            SYSTEM_CALL(SYS_prlimit64, 0, resource, &own->limits[resource]);
    if (own->has_priority)
        SYSTEM_CALL(SYS_setpriority, PRIO_PROCESS, 0, own->priority);
    if (own->has_groups)
        SYSTEM_CALL(SYS_setgroups, own->group_count, own->groups);
    if (own->is_not_dumpable)
        SYSTEM_CALL(SYS_prctl, PR_SET_DUMPABLE, 0);
}

static berth_status save(struct context *context, void **saved) {
    return save_bytes(saved, settings_of(context), sizeof(struct settings));
}

static berth_status restore(struct context *context, void *saved) {
    *settings_of(context) = *(const struct settings *)saved;
    return BERTH_OK;
}

const struct resource setting_resource = {RESOURCE_STATE(struct settings), .is_contained = true,
                                          .save = save, .restore = restore};
