/* Each hook either has the host's libc do the shared part of the work, or keeps a stop from coming
 * in the middle of it. They cover fork, changes of ids, the resolver and a few more. */
#include "shared_state.h"

#include "base/macros.h"
#include "contain/kernel/child_calls.h"
#include "contain/kernel/children.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/members.h"
#include "copy.h"
#include "glibc/libc_locals.h"
#include "glibc/libraries.h"
#include "hooks/fork.h"
#include "image/hook.h"
#include "machine.h"

#include <errno.h>
#include <grp.h>
#include <locale.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

uintptr_t call_unstoppable(const struct wrapped_call *call) {
    struct frame *frame = innermost_frame();
    bool was_unstoppable = frame && frame->is_unstoppable;
    probe_stack();
    if (frame)
        frame->is_unstoppable = true;
    uintptr_t result = hook_wrapped(call);
    if (frame)
        frame->is_unstoppable = was_unstoppable;
    return result;
}

/* For a number that it does not know, libc allocates the text and keeps it in glibc's record of the
 * thread. That record outlasts the context's heap, so the host's libc answers for such numbers. */
static uintptr_t hook_describe_error(const struct wrapped_call *call) {
    int number = (int)call->arguments[0];
    return strerrordesc_np(number) ? hook_wrapped(call) : (uintptr_t)strerror(number);
}

static uintptr_t hook_describe_signal(const struct wrapped_call *call) {
    int number = (int)call->arguments[0];
    return sigdescr_np(number) ? hook_wrapped(call) : (uintptr_t)strsignal(number);
}

/* Gives the thread a resolver state of its own in the context, at the first need. Until then it has
 * one that all threads share, and that none may change. */
static uintptr_t hook_resolver(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    struct member *member = member_of(context);
    if (!member)
        return 0;
    struct libc_locals *before = libc_enter(context, member);
    void *state =
        libc_locals_lack_resolver() ? OWN(context, calloc)(1, sizeof(struct __res_state)) : NULL;
    if (state)
        libc_locals_current()->resolver = state;
    uintptr_t result = libc_locals_lack_resolver() ? 0 : hook_wrapped(call);
    libc_locals_switch(before);
    return result;
}

/* uselocale(LC_GLOBAL_LOCALE) points the thread at the copy's global locale. Outside a frame, that
 * pointer would stay after the context has gone, so the thread gets the neutral locale back. */
static uintptr_t hook_use_locale(const struct wrapped_call *call) {
    uintptr_t before = hook_wrapped(call);
    if (!libc_locals_current()->owner && (locale_t)call->arguments[0] == LC_GLOBAL_LOCALE)
        libc_locals_renew();
    return before;
}

/* libc's setuid and its kin signal every thread to make the same change, but the handler is the
 * host's, which knows nothing of the copy's request. So the call goes straight to the table of
 * system calls, or to the host's libc if the context has the process to itself. */
static uintptr_t hook_set_ids(const struct wrapped_call *call) {
    const uintptr_t *a = call->arguments;
    struct context *context = call->caller->context;
    if (context->life.has_process)
        return ((uintptr_t(*)(uintptr_t, uintptr_t, uintptr_t))as_function(
            quiet_lookup(libc_handle(), call->hook->name, NULL)))(a[0], a[1], a[2]);
    return (uintptr_t)OWN(context, syscall)(call->hook->detail, a[0], a[1], a[2]);
}

/* seteuid and setegid have no system call of their own. */
static uintptr_t hook_set_effective_id(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    if (context->life.has_process)
        return hook_set_ids(call);
    if ((uid_t)call->arguments[0] != (uid_t)-1)
        return (uintptr_t)OWN(context, syscall)(call->hook->detail, -1, call->arguments[0], -1);
    errno = EINVAL;
    return UINTPTR_MAX;
}

/* Gives the copy the host's link to the unwinder, which it would otherwise load for itself. */
static void *hook_unwind_link(void) {
    static _Atomic(void *) hosts;
    if (!hosts)
        hosts = quiet_lookup(libc_handle(), "__libc_unwind_link_get", "GLIBC_PRIVATE");
    return ((void *(*)(void))as_function(hosts))();
}

static THREAD_LOCAL bool is_forking; /* tells fork's call of _Fork from a direct one */

/* The copy's own fork runs, since it takes and releases the copy's locks. Only the context's own
 * fork handlers run, as in a process. */
static uintptr_t hook_fork(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    fork_handlers_run_own(context, FORK_PREPARE, NULL);
    is_forking = true;
    pid_t child = (pid_t)call_unstoppable(call);
    int error = errno;
    is_forking = false;
    fork_handlers_run_own(context, child ? FORK_PARENT : FORK_CHILD, NULL);
    errno = error;
    return (uintptr_t)child;
}

/* An exit handler in a forked child. The host's libc calls its own exit once the last thread has
 * ended, and that must end the context as a process ends. */
static void end_process(int status, void *context) {
    context_end_process(context, (struct ending){status});
}

/* The copy's fork calls _Fork while it holds the copy's locks. The host's fork is called in its
 * place, to see to the host's locks and to berth's. */
static uintptr_t hook_bare_fork(const struct wrapped_call *call) {
    struct context *context = call->caller->context;
    struct member *member = is_forking ? member_of(context) : NULL;
    bool had_process = context->life.has_process;
    if (!member)
        return hook_wrapped(call);
    is_forking = false;
    if (!had_process && !children_begin_start(context)) {
        errno = EAGAIN;
        return UINTPTR_MAX;
    }
    pid_t child = fork_without_handlers();
    if (had_process)
        return (uintptr_t)child;
    if (child) {
        children_end_start(context, child);
        return (uintptr_t)child;
    }
    on_exit(end_process, context);
    child_take_process(context, member);
    return 0;
}

#define SETS_IDS(symbol, call) WRAPPING(symbol, hook_set_ids, .detail = (call))

void shared_state_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WRAPPING("fork", hook_fork),
        WRAPPING("_Fork", hook_bare_fork),
        WRAPPING("strerror_l", hook_describe_error),
        WRAPPING("strsignal", hook_describe_signal),
        WRAPPING("uselocale", hook_use_locale),
        WRAPPING("__res_state", hook_resolver),
        WRAPPING("__res_init", hook_resolver),
        WRAPPING("__resolv_context_get", hook_resolver),
        WRAPPING("__resolv_context_get_preinit", hook_resolver),
        WRAPPING("__resolv_context_get_override", hook_resolver),
        WRAPPING("__resolv_context_put", hook_resolver),
        WRAPPING("backtrace_symbols", call_unstoppable),
        WRAPPING("backtrace_symbols_fd", call_unstoppable),
        PLAIN("__libc_unwind_link_get", hook_unwind_link),
        SETS_IDS("setuid", SYS_setuid),
        WRAPPING("seteuid", hook_set_effective_id, .detail = SYS_setresuid),
        SETS_IDS("setreuid", SYS_setreuid),
        SETS_IDS("setresuid", SYS_setresuid),
        SETS_IDS("setgid", SYS_setgid),
        WRAPPING("setegid", hook_set_effective_id, .detail = SYS_setresgid),
        SETS_IDS("setregid", SYS_setregid),
        SETS_IDS("setresgid", SYS_setresgid),
        SETS_IDS("setgroups", SYS_setgroups),
    };
    hooks_add(table, rows, COUNT(rows));
}
