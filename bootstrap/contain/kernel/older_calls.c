/* Rewrites a call such as open or fork as openat or clone, from a table. Newer processors have no
 * such calls, and there this does nothing. */
#include "older_calls.h"

#include "base/macros.h"
#include "call.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#ifdef SYS_open

/* A letter for each of the newer call's arguments: a digit for one of the older call's, `h` for the
 * current folder, and `c` for the constant. The rest are 0. */
static const struct {
    short older;
    short newer;
    char arguments[6];
    int constant;
} forms[] = {{SYS_open, SYS_openat, "h012"},
             {SYS_creat, SYS_openat, "h0c1", O_CREAT | O_WRONLY | O_TRUNC},
             {SYS_stat, SYS_newfstatat, "h01"},
             {SYS_lstat, SYS_newfstatat, "h01c", AT_SYMLINK_NOFOLLOW},
             {SYS_access, SYS_faccessat, "h01"},
             {SYS_mkdir, SYS_mkdirat, "h01"},
             {SYS_mknod, SYS_mknodat, "h012"},
             {SYS_rmdir, SYS_unlinkat, "h0c", AT_REMOVEDIR},
             {SYS_unlink, SYS_unlinkat, "h0"},
             {SYS_rename, SYS_renameat, "h0h1"},
             {SYS_link, SYS_linkat, "h0h1"},
             {SYS_symlink, SYS_symlinkat, "0h1"},
             {SYS_readlink, SYS_readlinkat, "h012"},
             {SYS_chmod, SYS_fchmodat, "h01"},
             {SYS_chown, SYS_fchownat, "h012"},
             {SYS_lchown, SYS_fchownat, "h012c", AT_SYMLINK_NOFOLLOW},
             {SYS_pipe, SYS_pipe2, "0"},
             {SYS_fork, SYS_clone, "c", SIGCHLD},
             {SYS_vfork, SYS_clone, "c", CLONE_VM | CLONE_VFORK | SIGCHLD},
             {SYS_pause, SYS_ppoll, ""},
             {SYS_epoll_create, SYS_epoll_create1, ""},
             {SYS_eventfd, SYS_eventfd2, "0"},
             {SYS_signalfd, SYS_signalfd4, "012"},
             {SYS_inotify_init, SYS_inotify_init1, ""}};

bool call_modernize(struct call *call) {
    size_t at = 0;
    while (at < COUNT(forms) && forms[at].older != call->number)
        at++;
    if (at == COUNT(forms) || (call->number == SYS_epoll_create && (int)call->a[0] <= 0))
        return false;
    struct call older = *call;
    call->number = forms[at].newer;
    for (size_t i = 0; i < COUNT(call->a); i++) {
        char letter = forms[at].arguments[i];
        if (letter == 'h' || letter == 'c')
            call->a[i] = (uintptr_t)(letter == 'h' ? AT_FDCWD : forms[at].constant);
        else
            call->a[i] = letter ? older.a[letter - '0'] : 0;
    }
    return true;
}

#else

bool call_modernize(struct call *call) {
    (void)call;
    return false;
}

#endif
