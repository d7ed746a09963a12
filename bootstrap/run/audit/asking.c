/* Asks for a library that only the loaders can find. It runs the launcher, which is the berth
 * command, in a process of its own, and reads the answer from a memory file. */
#include "audit.h"
#include "machine.h"
#include "parts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/wait.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    FAILED = 125
};

/* The memory file. If it holds a library's bytes, it stays open until ld.so has mapped them. */
static long answer = -1;

void close_answer(void) {
    if (answer >= 0)
        system_call(SYS_close, (uintptr_t)answer, 0, 0);
    answer = -1;
}

static long fork_with(uintptr_t signal_at_end) {
    return system_call_with(SYS_clone, (uintptr_t[6]){signal_at_end});
}

static int status_of(long child) {
    int status = FAILED << 8;
    while (child > 0 &&
           system_call_with(
               SYS_wait4, (uintptr_t[6]){(uintptr_t)child, (uintptr_t)&status, __WALL}) == -EINTR) {
    }
    return status & 0x7f ? FAILED : status >> 8;
}

static void set_mask(const uint64_t *mask, uint64_t *old) {
    system_call_with(SYS_rt_sigprocmask,
                     (uintptr_t[6]){SIG_SETMASK, (uintptr_t)mask, (uintptr_t)old, sizeof *mask});
}

static void start_launcher(const char *launcher, const char *name, char **environment) {
    size_t count = 0;
    char **words = words_of(launcher, 2, &count);
    system_call(SYS_dup3, (uintptr_t)answer, ANSWER_DESCRIPTOR, 0);
    /* dup3 fails if `answer` has that number already, and it would then stay close-on-exec. */
    system_call(SYS_fcntl, ANSWER_DESCRIPTOR, F_SETFD, 0);
    if (!words)
        return;
    words[count] = "find";
    words[count + 1] = (char *)name;
    system_call(SYS_execve, (uintptr_t)words[0], (uintptr_t)words, (uintptr_t)environment);
}

/* The program must get no SIGCHLD, and its wait() must find no strange child. A child that is
 * cloned without an exit signal meets both needs, but only until it calls exec. So the launcher is
 * a grandchild, and the child passes its status on. Signals are blocked, so that none of the
 * program's handlers runs in either. */
static int run_launcher(const char *launcher, const char *name, char **environment) {
    static const uintptr_t default_action[4];
    uint64_t mask = 0;
    set_mask(&(uint64_t){UINT64_MAX}, &mask);
    long child = fork_with(0);
    if (child == 0) {
        system_call_with(SYS_rt_sigaction,
                         (uintptr_t[6]){SIGCHLD, (uintptr_t)default_action, 0, sizeof mask});
        long grandchild = fork_with(SIGCHLD);
        if (grandchild == 0)
            start_launcher(launcher, name, environment);
        system_call(SYS_exit_group, (uintptr_t)status_of(grandchild), 0, 0);
    }
    set_mask(&mask, NULL);
    return status_of(child);
}

static const char *answer_as_path(void) {
    static char digits[16];
    char *at = digits + sizeof digits - 1;
    for (long rest = answer; rest || !*at; rest /= 10)
        *--at = (char)('0' + rest % 10);
    return compose(whole(AUDIT_DESCRIPTOR), (const char *[]){at, NULL});
}

const char *ask_launcher(const char *launcher, const char *name, char **environment) {
    char *path = scratch;
    close_answer();
    if ((answer = system_call(SYS_memfd_create, (uintptr_t) "berth", MFD_CLOEXEC, 0)) < 0)
        return name;
    int status = run_launcher(launcher, name, environment);
    if (status == ANSWER_IS_BYTES)
        return answer_as_path();
    long length = system_call_with(
        SYS_pread64, (uintptr_t[6]){(uintptr_t)answer, (uintptr_t)path, LONGEST_PATH - 1});
    close_answer();
    path[length > 0 ? length : 0] = '\0';
    if (status == ANSWER_IS_PATH)
        return path;
    return status == ANSWER_IS_NOTHING ? name : NULL;
}
