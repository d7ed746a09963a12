/* fcntl and lockf go to common/record_locks.c. A close drops all the process's locks on that file,
 * so base/lock_files.h may park the descriptor instead. The hooks on open then use a parked
 * descriptor again, so that these do not pile up. */
#include "file_locks.h"

#include "base/lock_files.h"
#include "context/context.h"
#include "hooks/common/record_locks.h"
#include "image/module.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static uintptr_t hook_fcntl(const struct wrapped_call *call) {
    int command = (int)call->arguments[1];
    if (!is_record_lock_command(command))
        return hook_wrapped(call);
    return (uintptr_t)record_lock(call->caller->context, (int)call->arguments[0], command,
                                  (struct flock *)call->arguments[2]);
}

static int hook_lockf(const struct module *caller, int number, int command, off_t length) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_CUR, .l_len = length};
    if (command == F_ULOCK)
        lock.l_type = F_UNLCK;
    if (command == F_ULOCK || command == F_TLOCK || command == F_LOCK)
        return record_lock(caller->context, number, command == F_LOCK ? F_SETLKW : F_SETLK, &lock);
    if (command != F_TEST)
        return lockf(number, command, length);
    lock.l_type = F_RDLCK;
    if (record_lock(caller->context, number, F_GETLK, &lock) != 0)
        return -1;
    if (lock.l_type == F_UNLCK)
        return 0;
    errno = EACCES;
    return -1;
}

static uintptr_t hook_close(const struct wrapped_call *call) {
    int number = (int)call->arguments[0];
    if (lock_files_have(number)) {
        errno = EBADF;
        return (uintptr_t)-1;
    }
    return lock_files_take_over(call->caller->context, number) ? 0 : hook_wrapped(call);
}

static uintptr_t hook_dup2(const struct wrapped_call *call) {
    int from = (int)call->arguments[0];
    int to = (int)call->arguments[1];
    if (from != to && fcntl(from, F_GETFD) >= 0)
        lock_files_drop_for(call->caller->context, to);
    return hook_wrapped(call);
}

/* `detail` is the position of the path among the arguments: 0 for open, and 1 for openat. */
static uintptr_t hook_open(const struct wrapped_call *call) {
    const uintptr_t *path = &call->arguments[call->hook->detail];
    int folder = call->hook->detail ? (int)call->arguments[0] : AT_FDCWD;
    int number = lock_files_reopen(folder, (const char *)path[0], (int)path[1]);
    return number >= 0 ? (uintptr_t)number : hook_wrapped(call);
}

/* The flags with which fopen opens a file for a mode of the usual letters; O_EXCL for any other. */
static int flags_of_mode(const char *mode) {
    int flags = O_RDONLY;
    if (*mode != 'r')
        flags = O_WRONLY | (*mode == 'a' ? O_APPEND : O_TRUNC);
    if (!*mode || !strchr("rwa", *mode) || mode[1 + strspn(mode + 1, "+be")])
        return O_EXCL;
    if (strchr(mode, '+'))
        flags = (flags & ~O_ACCMODE) | O_RDWR;
    return flags | (strchr(mode, 'e') ? O_CLOEXEC : 0);
}

static uintptr_t hook_fopen(const struct wrapped_call *call) {
    const char *mode = (const char *)call->arguments[1];
    int number = lock_files_reopen(AT_FDCWD, (const char *)call->arguments[0], flags_of_mode(mode));
    if (number < 0)
        return hook_wrapped(call);
    FILE *stream = fdopen(number, mode);
    if (!stream)
        close_sparing_locks(number);
    else if (*mode == 'a' && !strchr(mode, '+'))
        fseek(stream, 0, SEEK_END);
    return (uintptr_t)stream;
}

#define WRAP(symbol, ...) WRAPPING(symbol, __VA_ARGS__, .flags = HOOK_NOT_IN_EXECUTABLES)
#define WITH_64(symbol, ...) WRAP(symbol, __VA_ARGS__), WRAP(symbol "64", __VA_ARGS__)
#define LOCKF(symbol)                                                                              \
    WITH_CALLER(symbol, hook_lockf, .traits = TRAIT_LOCKS_FILES,                                   \
                .flags = HOOK_LEAVES_NOTHING | HOOK_NOT_IN_EXECUTABLES)

/* fclose is in streams.c. */
void file_lock_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_64("fcntl", hook_fcntl, .traits = TRAIT_LOCKS_FILES),
        LOCKF("lockf"),
        LOCKF("lockf64"),
        WRAP("close", hook_close),
        WRAP("dup2", hook_dup2),
        WRAP("dup3", hook_dup2),
        WITH_64("open", hook_open, .detail = 0),
        WITH_64("openat", hook_open, .detail = 1),
        WITH_64("fopen", hook_fopen),
    };
    hooks_add(table, rows, COUNT(rows));
}
