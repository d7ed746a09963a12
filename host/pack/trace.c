/* The tracer stops each task at the entry and the exit of every system call. At the entry it reads
 * the path from the task's memory. At the exit it knows the result, and logs the path, once for
 * each kind of touch. */
#include "trace.h"

#include "pack.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NONE = -1,
    SYS_FACCESSAT2 = 439,
    AT_SYSTEM_CALL = SIGTRAP | 0x80
};

/* A system call that touches a file, with the positions of its arguments or NONE. */
struct watched {
    long number;
    enum touch touch;
    int folder;
    int path;
    int flags;
};

static const struct watched watched_calls[] = {
    {SYS_openat, TOUCH_OPENED, 0, 1, 2},           {SYS_openat2, TOUCH_OPENED, 0, 1, 2},
    {SYS_execve, TOUCH_RUN, NONE, 0, NONE},        {SYS_execveat, TOUCH_RUN, 0, 1, NONE},
    {SYS_getdents64, TOUCH_LISTED, 0, NONE, NONE}, {SYS_newfstatat, TOUCH_EXAMINED, 0, 1, NONE},
    {SYS_statx, TOUCH_EXAMINED, 0, 1, NONE},       {SYS_faccessat, TOUCH_EXAMINED, 0, 1, NONE},
    {SYS_FACCESSAT2, TOUCH_EXAMINED, 0, 1, NONE},  {SYS_chdir, TOUCH_EXAMINED, NONE, 0, NONE},
#ifdef SYS_open
    {SYS_open, TOUCH_OPENED, NONE, 0, 1},          {SYS_getdents, TOUCH_LISTED, 0, NONE, NONE},
    {SYS_stat, TOUCH_EXAMINED, NONE, 0, NONE},     {SYS_lstat, TOUCH_EXAMINED, NONE, 0, NONE},
    {SYS_access, TOUCH_EXAMINED, NONE, 0, NONE},
#endif
};

/* A thread or a process. */
struct task {
    pid_t id;
    long id_in_proc;   /* /proc may belong to another PID namespace */
    bool is_announced; /* its parent has reported it, which may be after its own first stop */
    bool is_held;      /* it is kept stopped until then */
    bool is_berth;     /* it has not yet become a program */
    bool is_ignored;   /* it is a compiler that berth has started, or a child of one */
    char *pending;     /* the line for the call that it is in */
};

static void *tasks; /* for tsearch, as is the next */
static void *lines;
static int log_file;

static int compare_tasks(const void *one, const void *other) {
    return ((const struct task *)one)->id - ((const struct task *)other)->id;
}

static int compare_lines(const void *one, const void *other) {
    return strcmp(one, other);
}

static struct task *task_for(pid_t id) {
    struct task **found = tfind(&(struct task){id}, &tasks, compare_tasks);
    if (found)
        return *found;
    struct task *fresh = must(calloc(1, sizeof *fresh));
    fresh->id = id;
    must(tsearch(fresh, &tasks, compare_tasks));
    return fresh;
}

/* The id that /proc has for a task, which a pidfd's fdinfo gives. A thread has no pidfd, but the id
 * of its process serves as well. */
static long id_in_proc(pid_t id, long of_process) {
    int descriptor = (int)syscall(SYS_pidfd_open, id, 0);
    if (descriptor < 0)
        return of_process;
    char *path = must_format("/proc/self/fdinfo/%d", descriptor);
    struct buffer text = read_whole(path);
    const char *line = strstr(text.bytes, "\nPid:");
    long found = line ? strtol(line + strlen("\nPid:"), NULL, 10) : id;
    close(descriptor);
    free(text.bytes);
    free(path);
    return found;
}

/* Reads a string from the task. The read is split at a page boundary, so that the first part still
 * arrives if the next page is not mapped. */
static void read_text(pid_t id, uintptr_t address, char text[PATH_MAX]) {
    size_t first = PATH_MAX - address % PATH_MAX;
    struct iovec parts[] = {{(void *)address, first},
                            {(void *)(address + first), PATH_MAX - first}};
    ssize_t got = process_vm_readv(id, &(struct iovec){text, PATH_MAX - 1}, 1, parts, 2, 0);
    text[got > 0 ? got : 0] = '\0';
}

static void read_folder(const struct task *task, int folder, char path[PATH_MAX]) {
    char *link = folder == AT_FDCWD ? must_format("/proc/%ld/cwd", task->id_in_proc)
                                    : must_format("/proc/%ld/fd/%d", task->id_in_proc, folder);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    free(link);
}

/* NULL if the call names no file. */
static char *line_for(const struct task *task, const struct watched *call,
                      const uint64_t *arguments) {
    char path[PATH_MAX] = "";
    char folder[PATH_MAX] = "";
    if (call->path != NONE)
        read_text(task->id, arguments[call->path], path);
    if (!*path && call->touch != TOUCH_LISTED && call->touch != TOUCH_RUN)
        return NULL;
    if (*path != '/')
        read_folder(task, call->folder == NONE ? AT_FDCWD : (int)arguments[call->folder], folder);
    if (*path != '/' && *folder != '/')
        return NULL;
    uint64_t flags = call->flags == NONE ? 0 : arguments[call->flags];
    if (call->number == SYS_openat2) /* its flags are the first member of a struct */
        flags = (uint64_t)ptrace(PTRACE_PEEKDATA, task->id, flags, NULL);
    enum touch touch = flags & O_ACCMODE ? TOUCH_WRITTEN : call->touch;
    return must_format("%c%s%s%s", touch, folder, *folder && *path ? "/" : "", path);
}

/* berth's loader of source files starts a compiler, which is no part of the program. */
static bool starts_compiler(const struct task *task, uintptr_t argv) {
    char word[PATH_MAX] = "";
    for (long address = 0; (address = ptrace(PTRACE_PEEKDATA, task->id, argv, NULL)) > 0 &&
                           strcmp(word, "-shared") != 0;
         argv += sizeof argv)
        read_text(task->id, (uintptr_t)address, word);
    return strcmp(word, "-shared") == 0;
}

static void enter_call(struct task *task, long number, const uint64_t *arguments, pid_t first) {
    if (number == SYS_execve && task->is_berth && task->id != first)
        task->is_ignored |= starts_compiler(task, arguments[1]);
    for (size_t i = 0; i < COUNT(watched_calls) && !task->is_ignored; i++)
        if (watched_calls[i].number == number)
            task->pending = line_for(task, &watched_calls[i], arguments);
}

/* Logs the pending line, unless it has been logged before. What berth itself only examines or
 * misses is dropped, as are the headers that it reads, since the program never needs those. */
static void leave_call(struct task *task, int64_t result) {
    char *line = task->pending;
    task->pending = NULL;
    if (line && result == -ENOENT)
        *line = TOUCH_MISSED;
    if (line && *line == TOUCH_RUN && result >= 0)
        task->is_berth = false;
    if (!line || (result < 0 && result != -ENOENT) ||
        (task->is_berth &&
         (*line == TOUCH_EXAMINED || *line == TOUCH_MISSED || has_suffix(line, ".h"))) ||
        *(char **)must(tsearch(line, &lines, compare_lines)) != line)
        free(line);
    else if (!write_all(log_file, line, strlen(line) + 1))
        give_up(EXIT_BERTH, "cannot record: %m");
}

static void see_call(struct task *task, pid_t first) {
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, task->id, sizeof call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
        enter_call(task, (long)call.entry.nr, call.entry.args, first);
    else if (call.op == PTRACE_SYSCALL_INFO_EXIT)
        leave_call(task, call.exit.rval);
}

static void announce_child(const struct task *parent) {
    unsigned long id = 0;
    ptrace(PTRACE_GETEVENTMSG, parent->id, NULL, &id);
    struct task *child = task_for((pid_t)id);
    if (child->is_held)
        ptrace(PTRACE_SYSCALL, child->id, NULL, NULL);
    *child = (struct task){
        child->id,         id_in_proc(child->id, parent->id_in_proc), true, false, parent->is_berth,
        parent->is_ignored};
}

/* A thread that calls exec takes its process's id, so the call ends under another id than it began.
 */
static void follow_exec(struct task *leader) {
    unsigned long former = 0;
    ptrace(PTRACE_GETEVENTMSG, leader->id, NULL, &former);
    struct task *thread = task_for((pid_t)former);
    if (thread == leader)
        return;
    free(leader->pending);
    leader->pending = thread->pending;
    *thread = (struct task){thread->id};
}

static void see_stop(struct task *task, int status, pid_t first) {
    int event = status >> 16;
    int number = WSTOPSIG(status);
    if (number == AT_SYSTEM_CALL)
        see_call(task, first);
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        announce_child(task);
    if (event == PTRACE_EVENT_EXEC)
        follow_exec(task);
    if (!task->is_announced)
        task->is_held = true;
    else if (event == PTRACE_EVENT_STOP && number != SIGTRAP) /* as by Ctrl-Z */
        ptrace(PTRACE_LISTEN, task->id, NULL, NULL);
    else
        ptrace(PTRACE_SYSCALL, task->id, NULL,
               (long)(event || number == AT_SYSTEM_CALL ? 0 : number));
}

static int code_of(int status) {
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void seize(pid_t first) {
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    *task_for(first) = (struct task){first, id_in_proc(first, first), true, .is_berth = true};
    if (ptrace(PTRACE_SEIZE, first, NULL, options) != 0 ||
        ptrace(PTRACE_INTERRUPT, first, NULL, NULL) != 0)
        say("ptrace is forbidden here (%m), so --record sees only what is opened with dlopen; "
            "name the program's other files with --include");
}

/* The child waits for the pipe to close, so that it does nothing before it has been seized. */
static int follow(void (*run)(const void *argument), const void *argument) {
    int gate[2];
    pid_t first = pipe2(gate, O_CLOEXEC) == 0 ? fork() : -1;
    if (first < 0)
        give_up(EXIT_BERTH, "cannot record: %m");
    if (first > 0)
        seize(first);
    close(gate[1]);
    if (first == 0 && read(gate[0], &(char){0}, 1) == 0 && close(gate[0]) == 0)
        run(argument);
    int status = 0;
    for (pid_t id = 0; (id = waitpid(-1, &status, __WALL)) > 0;)
        if (WIFSTOPPED(status))
            see_stop(task_for(id), status, first);
        else if (id == first)
            return code_of(status);
        else
            task_for(id)->is_announced = false; /* its id may be used again */
    return EXIT_BERTH;
}

/* The tracer is a process of its own, so that its end lets go of any daemon that the run has left.
 */
int trace_run(void (*run)(const void *argument), const void *argument, int log) {
    int status = 0;
    log_file = log;
    fflush(NULL);
    pid_t tracer = fork();
    if (tracer == 0)
        _exit(follow(run, argument));
    if (tracer < 0 || waitpid(tracer, &status, 0) != tracer)
        give_up(EXIT_BERTH, "cannot record: %m");
    return code_of(status);
}
