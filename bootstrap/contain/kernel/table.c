/* The rows, indexed by the call's number and grouped by treatment and family. gates.c derives from
 * them which calls run at once, and dispatch.c follows the others. */
#include "table.h"

#include "arch/system_calls.h"
#include "base/macros.h"

#include <errno.h>
#include <sys/syscall.h>

#define PASS                                                                                       \
    { PASSED }
#define PASS_ON(which)                                                                             \
    { PASSED, .descriptors = (which) }
#define OPENER(which)                                                                              \
    { FOLLOWED, .descriptors = (which), .effects = OPENS }
#define AT(which, ...)                                                                             \
    { FOLLOWED, .folders = (which), .effects = __VA_ARGS__ }
#define PATH(...)                                                                                  \
    { FOLLOWED, .paths = __VA_ARGS__ }
#define BY(...)                                                                                    \
    { FOLLOWED, __VA_ARGS__ }
#define OLDER BY(OLDER_FORM)
#define REFUSE(why)                                                                                \
    { REFUSED, .error = (why) }

/* Code falls back to clone when clone3 is missing, and does without the others that give ENOSYS. */
/* clang-format off */
static const struct row rows[SYSTEM_CALL_NUMBERS] = {
    [SYS_add_key] = PASS, [SYS_adjtimex] = PASS, [SYS_capget] = PASS, [SYS_clock_adjtime] = PASS,
    [SYS_clock_getres] = PASS, [SYS_clock_nanosleep] = PASS,
    [SYS_clock_settime] = PASS, [SYS_delete_module] = PASS, [SYS_exit] = PASS, [SYS_futex] = PASS,
    [SYS_get_mempolicy] = PASS, [SYS_get_robust_list] = PASS, [SYS_getcpu] = PASS,
    [SYS_getegid] = PASS, [SYS_geteuid] = PASS, [SYS_getgid] = PASS,
    [SYS_getrandom] = PASS, [SYS_getresgid] = PASS, [SYS_getresuid] = PASS,
    [SYS_gettid] = PASS, [SYS_gettimeofday] = PASS, [SYS_getuid] = PASS, [SYS_init_module] = PASS,
    [SYS_io_cancel] = PASS, [SYS_io_getevents] = PASS, [SYS_io_submit] = PASS,
    [SYS_ioprio_get] = PASS, [SYS_kcmp] = PASS, [SYS_kexec_load] = PASS, [SYS_keyctl] = PASS,
    [SYS_mbind] = PASS, [SYS_membarrier] = PASS, [SYS_mincore] = PASS, [SYS_move_pages] = PASS,
    [SYS_mq_unlink] = PASS, [SYS_msgctl] = PASS, [SYS_msgget] = PASS, [SYS_msgrcv] = PASS,
    [SYS_msgsnd] = PASS, [SYS_msync] = PASS, [SYS_nanosleep] = PASS, [SYS_ptrace] = PASS,
    [SYS_reboot] = PASS, [SYS_request_key] = PASS, [SYS_restart_syscall] = PASS,
    [SYS_rt_sigreturn] = PASS, [SYS_sched_get_priority_max] = PASS,
    [SYS_sched_get_priority_min] = PASS, [SYS_sched_yield] = PASS, [SYS_semctl] = PASS,
    [SYS_semget] = PASS, [SYS_semop] = PASS, [SYS_semtimedop] = PASS, [SYS_setdomainname] = PASS,
    [SYS_sethostname] = PASS, [SYS_settimeofday] = PASS, [SYS_shmctl] = PASS, [SYS_shmget] = PASS,
    [SYS_sync] = PASS, [SYS_sysinfo] = PASS, [SYS_syslog] = PASS,
    [SYS_uname] = PASS,
    [SYS_fadvise64] = PASS_ON(A0), [SYS_fallocate] = PASS_ON(A0), [SYS_fchmod] = PASS_ON(A0),
    [SYS_fchown] = PASS_ON(A0), [SYS_fdatasync] = PASS_ON(A0), [SYS_fgetxattr] = PASS_ON(A0),
    [SYS_finit_module] = PASS_ON(A0), [SYS_flistxattr] = PASS_ON(A0), [SYS_flock] = PASS_ON(A0),
    [SYS_fremovexattr] = PASS_ON(A0), [SYS_fsconfig] = PASS_ON(A0), [SYS_fsetxattr] = PASS_ON(A0),
    [SYS_fstat] = PASS_ON(A0), [SYS_fstatfs] = PASS_ON(A0), [SYS_fsync] = PASS_ON(A0),
    [SYS_ftruncate] = PASS_ON(A0), [SYS_getpeername] = PASS_ON(A0),
    [SYS_getsockname] = PASS_ON(A0), [SYS_getsockopt] = PASS_ON(A0),
    [SYS_inotify_rm_watch] = PASS_ON(A0), [SYS_io_uring_register] = PASS_ON(A0),
    [SYS_listen] = PASS_ON(A0), [SYS_lseek] = PASS_ON(A0), [SYS_mq_getsetattr] = PASS_ON(A0),
    [SYS_mq_timedreceive] = PASS_ON(A0), [SYS_mq_timedsend] = PASS_ON(A0),
    [SYS_pread64] = PASS_ON(A0), [SYS_preadv] = PASS_ON(A0),
    [SYS_preadv2] = PASS_ON(A0), [SYS_pwrite64] = PASS_ON(A0), [SYS_pwritev] = PASS_ON(A0),
    [SYS_pwritev2] = PASS_ON(A0), [SYS_read] = PASS_ON(A0), [SYS_readahead] = PASS_ON(A0),
    [SYS_readv] = PASS_ON(A0), [SYS_recvfrom] = PASS_ON(A0), [SYS_setsockopt] = PASS_ON(A0),
    [SYS_shutdown] = PASS_ON(A0), [SYS_sync_file_range] = PASS_ON(A0), [SYS_syncfs] = PASS_ON(A0),
    [SYS_timerfd_gettime] = PASS_ON(A0), [SYS_timerfd_settime] = PASS_ON(A0),
    [SYS_vmsplice] = PASS_ON(A0), [SYS_write] = PASS_ON(A0), [SYS_writev] = PASS_ON(A0),
    [SYS_kexec_file_load] = PASS_ON(A0 | A1), [SYS_sendfile] = PASS_ON(A0 | A1),
    [SYS_tee] = PASS_ON(A0 | A1),
    [SYS_copy_file_range] = PASS_ON(A0 | A2), [SYS_epoll_ctl] = PASS_ON(A0 | A2),
    [SYS_splice] = PASS_ON(A0 | A2),
    [SYS_getpgid] = {PASSED, .processes = A0}, [SYS_getsid] = {PASSED, .processes = A0},
    [SYS_process_vm_readv] = {PASSED, .processes = A0},
    [SYS_process_vm_writev] = {PASSED, .processes = A0},
    [SYS_sched_getaffinity] = {PASSED, .processes = A0},
    [SYS_sched_getattr] = {PASSED, .processes = A0},
    [SYS_sched_getparam] = {PASSED, .processes = A0},
    [SYS_sched_getscheduler] = {PASSED, .processes = A0},
    [SYS_sched_rr_get_interval] = {PASSED, .processes = A0},
    [SYS_epoll_create1] = OPENER(0), [SYS_eventfd2] = OPENER(0), [SYS_fanotify_init] = OPENER(0),
    [SYS_fsopen] = OPENER(0), [SYS_inotify_init1] = OPENER(0), [SYS_memfd_create] = OPENER(0),
    [SYS_socket] = OPENER(0), [SYS_timerfd_create] = OPENER(0), [SYS_userfaultfd] = OPENER(0),
    [SYS_accept] = OPENER(A0), [SYS_accept4] = OPENER(A0), [SYS_dup] = OPENER(A0),
    [SYS_fsmount] = OPENER(A0), [SYS_open_by_handle_at] = OPENER(A0),
    [SYS_pidfd_getfd] = OPENER(A0),
    [SYS_perf_event_open] = OPENER(A3),
    [SYS_pidfd_open] = {FOLLOWED, .processes = A0, .effects = OPENS},
    [SYS_mq_open] = {FOLLOWED, .effects = OPENS | CREATES},
    [SYS_openat] = AT(A0, OPENS | CREATES), [SYS_openat2] = AT(A0, OPENS | CREATES),
    [SYS_mkdirat] = AT(A0, CREATES), [SYS_mknodat] = AT(A0, CREATES),
    [SYS_fspick] = AT(A0, OPENS), [SYS_open_tree] = AT(A0, OPENS),
    [SYS_faccessat] = AT(A0, 0), [SYS_fchmodat] = AT(A0, 0), [SYS_fchownat] = AT(A0, 0),
    [SYS_name_to_handle_at] = AT(A0, 0), [SYS_newfstatat] = AT(A0, 0), [SYS_readlinkat] = AT(A0, 0),
    [SYS_statx] = AT(A0, 0), [SYS_unlinkat] = AT(A0, 0), [SYS_utimensat] = AT(A0, 0),
    [SYS_linkat] = AT(A0 | A2, 0), [SYS_move_mount] = AT(A0 | A2, 0),
    [SYS_renameat] = AT(A0 | A2, 0), [SYS_renameat2] = AT(A0 | A2, 0),
    [SYS_symlinkat] = AT(A1, 0),
    [SYS_fanotify_mark] = AT(A3, 0, .descriptors = A0),
    [SYS_acct] = PATH(A0), [SYS_getxattr] = PATH(A0), [SYS_lgetxattr] = PATH(A0),
    [SYS_listxattr] = PATH(A0), [SYS_llistxattr] = PATH(A0), [SYS_lremovexattr] = PATH(A0),
    [SYS_lsetxattr] = PATH(A0), [SYS_removexattr] = PATH(A0), [SYS_setxattr] = PATH(A0),
    [SYS_statfs] = PATH(A0), [SYS_swapoff] = PATH(A0), [SYS_swapon] = PATH(A0),
    [SYS_truncate] = PATH(A0), [SYS_umount2] = PATH(A0),
    [SYS_mount] = PATH(A0 | A1),
    [SYS_quotactl] = PATH(A1),
    [SYS_inotify_add_watch] = PATH(A1, .descriptors = A0),
    [SYS_brk] = BY(MEMORY), [SYS_madvise] = BY(MEMORY), [SYS_mlock] = BY(MEMORY),
    [SYS_mlock2] = BY(MEMORY), [SYS_mprotect] = BY(MEMORY), [SYS_mremap] = BY(MEMORY),
    [SYS_munlock] = BY(MEMORY), [SYS_munmap] = BY(MEMORY), [SYS_pkey_mprotect] = BY(MEMORY),
    [SYS_shmat] = BY(MEMORY), [SYS_shmdt] = BY(MEMORY),
    [SYS_mmap] = BY(MEMORY, .descriptors = A4),
    [SYS_bpf] = BY(DESCRIPTORS), [SYS_close] = BY(DESCRIPTORS), [SYS_close_range] = BY(DESCRIPTORS),
    [SYS_dup3] = BY(DESCRIPTORS), [SYS_fcntl] = BY(DESCRIPTORS), [SYS_io_destroy] = BY(DESCRIPTORS),
    [SYS_io_setup] = BY(DESCRIPTORS), [SYS_io_uring_setup] = BY(DESCRIPTORS),
    [SYS_ioctl] = BY(DESCRIPTORS), [SYS_pipe2] = BY(DESCRIPTORS),
    [SYS_pkey_alloc] = BY(DESCRIPTORS), [SYS_pkey_free] = BY(DESCRIPTORS),
    [SYS_socketpair] = BY(DESCRIPTORS), [SYS_getdents64] = BY(DESCRIPTORS, .descriptors = A0),
    [SYS_io_pgetevents] = BY(WAITS), [SYS_ppoll] = BY(WAITS), [SYS_pselect6] = BY(WAITS),
    [SYS_epoll_pwait] = BY(WAITS, .descriptors = A0),
    [SYS_io_uring_enter] = BY(WAITS, .descriptors = A0),
    [SYS_bind] = BY(SOCKETS, .descriptors = A0), [SYS_connect] = BY(SOCKETS, .descriptors = A0),
    [SYS_recvmmsg] = BY(SOCKETS, .descriptors = A0), [SYS_recvmsg] = BY(SOCKETS, .descriptors = A0),
    [SYS_sendmmsg] = BY(SOCKETS, .descriptors = A0), [SYS_sendmsg] = BY(SOCKETS, .descriptors = A0),
    [SYS_sendto] = BY(SOCKETS, .descriptors = A0),
    [SYS_chdir] = BY(FOLDER), [SYS_getcwd] = BY(FOLDER), [SYS_umask] = BY(FOLDER),
    [SYS_fchdir] = BY(FOLDER, .descriptors = A0),
    [SYS_rt_sigaction] = BY(SIGNALS), [SYS_rt_sigpending] = BY(SIGNALS),
    [SYS_rt_sigprocmask] = BY(SIGNALS), [SYS_rt_sigsuspend] = BY(SIGNALS),
    [SYS_rt_sigtimedwait] = BY(SIGNALS), [SYS_sigaltstack] = BY(SIGNALS),
    [SYS_signalfd4] = BY(SIGNALS), [SYS_tkill] = BY(SIGNALS),
    [SYS_kill] = BY(SIGNALS, .processes = A0), [SYS_rt_sigqueueinfo] = BY(SIGNALS, .processes = A0),
    [SYS_rt_tgsigqueueinfo] = BY(SIGNALS, .processes = A0),
    [SYS_tgkill] = BY(SIGNALS, .processes = A0),
    [SYS_mq_notify] = BY(SIGNALS, .descriptors = A0),
    [SYS_pidfd_send_signal] = BY(SIGNALS, .descriptors = A0),
    [SYS_getitimer] = BY(TIMERS), [SYS_setitimer] = BY(TIMERS), [SYS_timer_create] = BY(TIMERS),
    [SYS_timer_delete] = BY(TIMERS), [SYS_timer_getoverrun] = BY(TIMERS),
    [SYS_timer_gettime] = BY(TIMERS), [SYS_timer_settime] = BY(TIMERS),
    [SYS_clock_gettime] = BY(PROCESSOR_TIME), [SYS_getrusage] = BY(PROCESSOR_TIME),
    [SYS_times] = BY(PROCESSOR_TIME),
    [SYS_clone] = BY(CHILDREN), [SYS_exit_group] = BY(CHILDREN), [SYS_wait4] = BY(CHILDREN),
    [SYS_waitid] = BY(CHILDREN),
    [SYS_execveat] = BY(CHILDREN, .folders = A0),
    [SYS_execve] = BY(CHILDREN, .paths = A0),
    [SYS_getpid] = BY(SETTINGS), [SYS_getppid] = PASS, [SYS_getrlimit] = BY(SETTINGS),
    [SYS_personality] = BY(SETTINGS), [SYS_prctl] = BY(SETTINGS),
    [SYS_set_mempolicy] = BY(SETTINGS), [SYS_setfsgid] = BY(SETTINGS),
    [SYS_setfsuid] = BY(SETTINGS), [SYS_setgid] = BY(SETTINGS), [SYS_setgroups] = BY(SETTINGS),
    [SYS_setregid] = BY(SETTINGS), [SYS_setresgid] = BY(SETTINGS), [SYS_setresuid] = BY(SETTINGS),
    [SYS_setreuid] = BY(SETTINGS), [SYS_setrlimit] = BY(SETTINGS), [SYS_setsid] = BY(SETTINGS),
    [SYS_setuid] = BY(SETTINGS), [SYS_getgroups] = BY(SETTINGS),
    [SYS_prlimit64] = BY(SETTINGS, .processes = A0),
    [SYS_sched_setaffinity] = BY(SETTINGS, .processes = A0),
    [SYS_sched_setattr] = BY(SETTINGS, .processes = A0),
    [SYS_sched_setparam] = BY(SETTINGS, .processes = A0),
    [SYS_sched_setscheduler] = BY(SETTINGS, .processes = A0),
    [SYS_setpgid] = BY(SETTINGS, .processes = A0 | A1),
    [SYS_getpriority] = BY(SETTINGS, .processes = A1),
    [SYS_ioprio_set] = BY(SETTINGS, .processes = A1),
    [SYS_setpriority] = BY(SETTINGS, .processes = A1),
    [SYS_capset] = REFUSE(EPERM), [SYS_chroot] = REFUSE(EPERM), [SYS_migrate_pages] = REFUSE(EPERM),
    [SYS_mlockall] = REFUSE(EPERM), [SYS_munlockall] = REFUSE(EPERM),
    [SYS_pivot_root] = REFUSE(EPERM), [SYS_remap_file_pages] = REFUSE(EPERM),
    [SYS_set_robust_list] = REFUSE(EPERM), [SYS_set_tid_address] = REFUSE(EPERM),
    [SYS_setns] = REFUSE(EPERM), [SYS_unshare] = REFUSE(EPERM), [SYS_vhangup] = REFUSE(EPERM),
    [SYS_clone3] = REFUSE(ENOSYS), [SYS_lookup_dcookie] = REFUSE(ENOSYS),
    [SYS_nfsservctl] = REFUSE(ENOSYS), [SYS_rseq] = REFUSE(ENOSYS), [SYS_seccomp] = REFUSE(ENOSYS),

    /* Newer processors have only the general forms of these. */
#ifdef SYS_open
    [SYS_access] = OLDER, [SYS_alarm] = BY(TIMERS), [SYS_chmod] = OLDER, [SYS_chown] = OLDER,
    [SYS_creat] = OLDER, [SYS_dup2] = BY(DESCRIPTORS), [SYS_epoll_create] = OLDER, [SYS_eventfd] = OLDER,
    [SYS_fork] = OLDER, [SYS_futimesat] = AT(A0, 0), [SYS_inotify_init] = OLDER, [SYS_lchown] = OLDER,
    [SYS_link] = OLDER, [SYS_lstat] = OLDER, [SYS_mkdir] = OLDER, [SYS_mknod] = OLDER,
    [SYS_open] = OLDER, [SYS_pause] = OLDER, [SYS_pipe] = OLDER, [SYS_readlink] = OLDER,
    [SYS_rename] = OLDER, [SYS_rmdir] = OLDER, [SYS_select] = BY(WAITS), [SYS_signalfd] = OLDER,
    [SYS_stat] = OLDER, [SYS_symlink] = OLDER, [SYS_unlink] = OLDER, [SYS_vfork] = OLDER,
    [SYS_poll] = {PASSED, WAITS, .descriptors = IN_MEMORY},
    [SYS_get_thread_area] = PASS, [SYS_getpgrp] = PASS, [SYS_sysfs] = PASS, [SYS_time] = PASS,
    [SYS_ustat] = PASS,
    [SYS_epoll_wait] = PASS_ON(A0), [SYS_getdents] = PASS_ON(A0),
    [SYS_utime] = PATH(A0), [SYS_utimes] = PATH(A0),
    [SYS_arch_prctl] = BY(SETTINGS),
    [SYS_ioperm] = REFUSE(EPERM), [SYS_iopl] = REFUSE(EPERM), [SYS_modify_ldt] = REFUSE(EPERM),
    [SYS_set_thread_area] = REFUSE(EPERM),
    [SYS__sysctl] = REFUSE(ENOSYS), [SYS_afs_syscall] = REFUSE(ENOSYS),
    [SYS_create_module] = REFUSE(ENOSYS), [SYS_epoll_ctl_old] = REFUSE(ENOSYS),
    [SYS_epoll_wait_old] = REFUSE(ENOSYS), [SYS_get_kernel_syms] = REFUSE(ENOSYS),
    [SYS_getpmsg] = REFUSE(ENOSYS), [SYS_putpmsg] = REFUSE(ENOSYS),
    [SYS_query_module] = REFUSE(ENOSYS), [SYS_security] = REFUSE(ENOSYS),
    [SYS_tuxcall] = REFUSE(ENOSYS), [SYS_uselib] = REFUSE(ENOSYS), [SYS_vserver] = REFUSE(ENOSYS),
    [335] = REFUSE(ENOSYS), [336] = REFUSE(ENOSYS), /* uretprobe and uprobe: only the kernel makes them */
#endif

    /* These have the same numbers everywhere, and older headers lack their names. */
    [439] = AT(A0, 0), /* faccessat2 */
    [440] = REFUSE(EPERM), /* process_madvise */
    [441] = BY(WAITS, .descriptors = A0), /* epoll_pwait2 */
    [442] = AT(A0, 0), /* mount_setattr */
    [443] = PASS_ON(A0), /* quotactl_fd */
    [444] = REFUSE(ENOSYS), /* landlock_create_ruleset */
    [445] = REFUSE(ENOSYS), /* landlock_add_rule */
    [446] = REFUSE(ENOSYS), /* landlock_restrict_self */
    [447] = OPENER(0), /* memfd_secret */
    [448] = PASS_ON(A0), /* process_mrelease */
    [449] = PASS, /* futex_waitv */
    [450] = PASS, /* set_mempolicy_home_node */
    [451] = PASS_ON(A0), /* cachestat */
    [452] = AT(A0, 0), /* fchmodat2 */
    [453] = REFUSE(ENOSYS), /* map_shadow_stack */
    [454] = PASS, /* futex_wake */
    [455] = PASS, /* futex_wait */
    [456] = PASS, /* futex_requeue */
    [457] = PASS, /* statmount */
    [458] = PASS, /* listmount */
    [459] = PASS, /* lsm_get_self_attr */
    [460] = REFUSE(EPERM), /* lsm_set_self_attr */
    [461] = PASS, /* lsm_list_modules */
    [462] = REFUSE(ENOSYS), /* mseal */
    [463] = AT(A0, 0), /* setxattrat */
    [464] = AT(A0, 0), /* getxattrat */
    [465] = AT(A0, 0), /* listxattrat */
    [466] = AT(A0, 0), /* removexattrat */
    [467] = AT(A0, OPENS), /* open_tree_attr */
    [468] = AT(A0, 0), /* file_getattr */
    [469] = AT(A0, 0), /* file_setattr */
};
/* clang-format on */

const struct row *row_of(long number) {
    static const struct row unknown;
    return (unsigned long)number < COUNT(rows) ? &rows[number] : &unknown;
}
