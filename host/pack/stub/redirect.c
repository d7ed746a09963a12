/* Serves the system calls that divert.c has diverted. The table of contained contexts says which
 * arguments are paths, and mirror.c chooses each one's replacement. execve also gets the packed
 * interpreter of a script, and getcwd hides the mirror. */
#include "redirect.h"

#include "arch/calls.h"
#include "arch/system_calls.h"
#include "contain/kernel/call.h"
#include "contain/kernel/older_calls.h"
#include "contain/kernel/table.h"
#include "mirror.h"
#include "stub.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ARGUMENTS = 6,
    SYS_FACCESSAT2 = 439,
    /* As for the kernel. */
    LONGEST_FIRST_LINE = 256,
    MOST_INTERPRETERS = 4
};

/* Tests an address without a fault. rt_sigprocmask reads the mask before it checks `how`. So with
 * the invalid -1 it changes nothing, and fails with EFAULT only for a bad address. */
static bool is_readable(uintptr_t address) {
    return SYSTEM_CALL(SYS_rt_sigprocmask, -1, address & -sizeof(uint64_t), 0, sizeof(uint64_t)) !=
           -EFAULT;
}

/* The path's length; 0 if it is unreadable or too long, which the kernel is left to refuse. */
static size_t checked_length(uintptr_t path) {
    for (size_t length = 0; path >= SMALLEST_PAGE && length < PATH_MAX; length++) {
        if ((!length || (path + length) % SMALLEST_PAGE == 0) && !is_readable(path + length))
            return 0;
        if (!((const char *)path)[length])
            return length;
    }
    return 0;
}

static enum purpose purpose_of_open(uint64_t flags) {
    return flags & (O_ACCMODE | O_CREAT | O_TRUNC) ? TO_CHANGE : TO_READ;
}

static enum purpose purpose_of(const struct call *call) {
    switch (call->number) {
    case SYS_openat:
        return purpose_of_open(call->a[2]);
    case SYS_openat2: /* its flags are the first member of a struct */
        if (call->a[2] < SMALLEST_PAGE || !is_readable(call->a[2]))
            return TO_CHANGE;
        return purpose_of_open(*(const uint32_t *)call->a[2]);
    case SYS_faccessat:
    case SYS_FACCESSAT2:
        return call->a[2] & W_OK ? TO_CHANGE : TO_READ;
    case SYS_chdir:
        return TO_ENTER;
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_statfs:
    case SYS_readlinkat:
    case SYS_getxattr:
    case SYS_lgetxattr:
    case SYS_listxattr:
    case SYS_llistxattr:
    case SYS_inotify_add_watch:
    case SYS_execveat:
        return TO_READ;
    }
    return TO_CHANGE;
}

/* A bit for each argument that is a path. */
static unsigned paths_of(long number) {
    return number == SYS_chdir ? A0
                               : row_of(number)->paths | (unsigned)row_of(number)->folders << 1;
}

/* Redirects the paths from that argument on. Each replacement lies in a stack frame of this
 * function, so it recurses, and the last frame makes the call. If no path has changed it returns
 * AT_SITE, and the original instruction runs. */
static long redirect_from(struct call *call, unsigned position, bool is_changed) {
    while (position < ARGUMENTS && !(paths_of(call->number) >> position & 1))
        position++;
    if (position == ARGUMENTS)
        return is_changed ? system_call_with(call->number, call->a) : AT_SITE;
    const char *path = (const char *)call->a[position];
    size_t length = checked_length(call->a[position]);
    bool has_folder = row_of(call->number)->folders << 1 >> position & 1;
    int folder = has_folder ? (int)call->a[position - 1] : AT_FDCWD;
    const char *chosen = NULL;
    if (length && (*path == '/' || folder == AT_FDCWD))
        chosen = mirror_choose(__builtin_alloca(mirror_room(length)), path, purpose_of(call));
    else if (length && purpose_of(call) == TO_CHANGE && mirror_has_folder(folder))
        return -EROFS;
    if (chosen)
        call->a[position] = (uintptr_t)chosen;
    return redirect_from(call, position + 1, is_changed || chosen);
}

static bool is_blank(char character) {
    return character == ' ' || character == '\t';
}

/* Puts the interpreter of a script that may be run, and its one argument or NULL, into `words`. */
static bool read_first_line(const char *path, char line[LONGEST_FIRST_LINE], const char *words[2]) {
    if (SYSTEM_CALL(SYS_faccessat, AT_FDCWD, path, X_OK) != 0)
        return false;
    long file = SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    long size = SYSTEM_CALL(SYS_read, file, line, LONGEST_FIRST_LINE - 1);
    SYSTEM_CALL(SYS_close, file);
    if (size < 2 || line[0] != '#' || line[1] != '!')
        return false;
    char *end = memchr(line, '\n', (size_t)size);
    for (end = end ? end : line + size; is_blank(end[-1]);)
        end--;
    *end = '\0';
    char *at = line + 2;
    while (is_blank(*at))
        at++;
    for (words[0] = at; *at && !is_blank(*at);)
        at++;
    while (is_blank(*at))
        *at++ = '\0';
    words[1] = *at ? at : NULL;
    return *words[0];
}

/* The kernel would look for a script's interpreter in the system. A packed script gets the packed
 * one. Any other gets that only if the system has none. */
static long execute(const char *path, char *const *argv, uintptr_t environment, int depth) {
    const char *chosen = mirror_choose(__builtin_alloca(mirror_room(strlen(path))), path, TO_READ);
    const char *file = chosen ? chosen : path;
    long result = is_in_pack(file) ? -ENOENT : SYSTEM_CALL(SYS_execve, file, argv, environment);
    if (result != -ENOENT)
        return result;
    char line[LONGEST_FIRST_LINE] = "";
    const char *first[2];
    if (depth == MOST_INTERPRETERS || !read_first_line(file, line, first) ||
        !mirror_choose(__builtin_alloca(mirror_room(sizeof line)), first[0], TO_READ))
        return SYSTEM_CALL(SYS_execve, file, argv, environment);
    size_t rest = argv && argv[0] ? count_words(argv + 1) : 0;
    const char **words = __builtin_alloca((rest + 4) * sizeof *words);
    size_t count = first[1] ? 2 : 1;
    memcpy(words, first, sizeof first);
    words[count++] = path;
    for (size_t i = 0; i < rest; i++)
        words[count++] = argv[1 + i];
    words[count] = NULL;
    return execute(first[0], (char *const *)words, environment, depth + 1);
}

static long tell_folder(char *path, size_t size) {
    long result = SYSTEM_CALL(SYS_getcwd, path, size);
    return result > 0 && mirror_strip(path) ? (long)strlen(path) + 1 : result;
}

struct arrival {
    const uintptr_t *registers;
    long result;
};

static void serve(void *argument) {
    struct arrival *arrival = argument;
    struct call call = {(long)arrival->registers[0]};
    memcpy(call.a, arrival->registers + 1, sizeof call.a);
    call_modernize(&call);
    if (call.number == SYS_getcwd)
        arrival->result = tell_folder((char *)call.a[0], call.a[1]);
    else if (call.number == SYS_execve && checked_length(call.a[0]))
        arrival->result = execute((const char *)call.a[0], (char **)call.a[1], call.a[2], 0);
    else
        arrival->result = redirect_from(&call, 0, false);
}

static GENERAL_REGISTERS_ONLY bool arrive(struct gate *gate, uintptr_t registers[7]) {
    struct arrival arrival = {registers};
    (void)gate;
    call_keeping_vectors(serve, &arrival);
    if (arrival.result != AT_SITE)
        registers[0] = (uintptr_t)arrival.result;
    return arrival.result != AT_SITE;
}

bool redirect_concerns(long number) {
    struct call call = {number};
    if (row_of(number)->family == OLDER_FORM)
        call_modernize(&call);
    return number == SYS_getcwd || paths_of(call.number);
}

struct gate *redirect_begin(const struct stub *stub) {
    struct gate *gate = allocate(sizeof *gate);
    unsigned char *passes = allocate(SYSTEM_CALL_NUMBERS);
    for (long number = 0; number < SYSTEM_CALL_NUMBERS; number++)
        passes[number] = !redirect_concerns(number);
    *gate = (struct gate){pass_system_call, passes, arrive};
    mirror_begin(stub->files);
    return gate;
}
