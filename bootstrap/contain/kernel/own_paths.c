/* Recognizes paths under /proc/self and /dev by their text, and rewrites those that would give the
 * host's program, folder or descriptors in place of the context's. */
#include "own_paths.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "base/proc_file.h"
#include "base/process.h"
#include "call.h"
#include "config.h"
#include "context/context.h"
#include "descriptors.h"
#include "folder.h"
#include "hooks/common/self_path.h"
#include "image/module.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What follows a component in a path; NULL if the path begins otherwise. */
static const char *after(const char *path, const char *component) {
    size_t length = strlen(component);
    return path && strncmp(path, component, length) == 0 && (!path[length] || path[length] == '/')
               ? path + length
               : NULL;
}

/* What follows a first component that is a number, which goes to *number; or NULL. */
static const char *after_number(const char *path, int *number) {
    size_t length = path && *path == '/' ? strspn(path + 1, "0123456789") : 0;
    if (!length || length > 10 || (path[1 + length] && path[1 + length] != '/'))
        return NULL;
    *number = (int)strtol(path + 1, NULL, 10);
    return path + 1 + length;
}

/* What follows this process's folder in /proc, under any of its names; or NULL. */
static const char *after_self(const char *path) {
    int process = 0;
    const char *rest = after(path, "/proc/self");
    if (rest || (rest = after(path, "/proc/thread-self")))
        return rest;
    rest = after_number(after(path, "/proc"), &process);
    return rest && real_process_id(process) == getpid() ? rest : NULL;
}

static const char *after_list(const char *path) {
    const char *rest = after(path, "/dev/fd");
    return rest ? rest : after(after_self(path), "/fd");
}

static bool is_list_of_descriptors(const char *path) {
    const char *rest = after_list(path);
    return rest && !rest[strspn(rest, "/")];
}

static const char *after_descriptor(const char *path, int *number) {
    static const char *const streams[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (*number = 0; *number < (int)COUNT(streams); ++*number)
        if (after(path, streams[*number]))
            return after(path, streams[*number]);
    return after_number(after_list(path), number);
}

static bool follows_link(const struct call *call) {
    if (call->number == SYS_openat)
        return !(call->a[2] & O_NOFOLLOW);
    if (call->number == SYS_statx || call->number == SYS_newfstatat)
        return !(call->a[call->number == SYS_statx ? 2 : 3] & AT_SYMLINK_NOFOLLOW);
    return call->number != SYS_unlinkat && call->number != SYS_renameat &&
           call->number != SYS_renameat2;
}

/* Serves a call on /proc/self/exe, which must lead to the context's executable. */
static long name_program(struct call *call, size_t position, const char *program) {
    size_t length = strlen(program);
    if (call->number == SYS_readlinkat) {
        length = length < (unsigned)call->a[3] ? length : (unsigned)call->a[3];
        return (int)call->a[3] <= 0 ? -EINVAL
                                    : guest_give(call->a[2], program, length, (long)length);
    }
    if (call->number == SYS_openat && is_refused_as_running(program, (int)call->a[2]))
        return -errno;
    if (follows_link(call))
        call->a[position] = (uintptr_t)program;
    return AT_SITE;
}

long own_path_translate(struct call *call, size_t position, char room[OWN_PATH_SIZE],
                        bool is_child) {
    char path[OWN_PATH_SIZE - 32];
    if (!call->a[position] ||
        guest_read_text(path, call->a[position], sizeof "/dev") != sizeof "/dev" ||
        (memcmp(path, "/dev/", 5) != 0 && memcmp(path, "/proc", 5) != 0) ||
        (size_t)guest_read_text(path, call->a[position], sizeof path) >= sizeof path)
        return AT_SITE;
    const struct module *program = call->context->modules.executable;
    const char *own = after_self(path);
    if (program && own && strcmp(own, "/exe") == 0)
        return name_program(call, position, module_path(program));
    call->names_list = is_list_of_descriptors(path);
    int number = 0;
    const char *rest = is_child ? NULL : after_descriptor(path, &number);
    int real = rest ? descriptor_real(call->context, number) : 0;
    /* The path stays if the number is the real one. So it does for a readlink of /dev/stdin and its
     * kin (the `s`), which asks for the text of that link itself. */
    if (!is_child && after(own, "/cwd") && (real = folder_number(call->context)) != AT_FDCWD)
        rest = after(own, "/cwd");
    else if (real == number || real == AT_FDCWD ||
             (call->number == SYS_readlinkat && path[5] == 's'))
        rest = NULL;
    if (rest)
        snprintf(room, OWN_PATH_SIZE, "/proc/thread-self/fd/%d%s", real, rest);
    else if (own && path[6] > '0' && path[6] <= '9')
        snprintf(room, OWN_PATH_SIZE, "/proc/%d%s", getpid(), own);
    else
        return AT_SITE;
    call->a[position] = (uintptr_t)room;
    return AT_SITE;
}

char *own_path_for_host(struct context *context, const char *path) {
    if (context->life.has_process)
        return strdup(path);
    if (path[0] != '/')
        return folder_path_for_host(context, path);
    char room[OWN_PATH_SIZE];
    char *tidy = config_absolute_path(NULL, path);
    struct call call = {SYS_openat, {(uintptr_t)AT_FDCWD, (uintptr_t)tidy, O_RDONLY}, context};
    own_path_translate(&call, 1, room, false);
    char *hosts = tidy ? strdup((const char *)call.a[1]) : NULL;
    free(tidy);
    return hosts;
}

long pidfd_process(long descriptor) {
    char text[256];
    proc_file_read(text, sizeof text, "/proc/thread-self/fdinfo/%ld", descriptor);
    const char *line = strstr(text, "\nPid:");
    return line ? strtol(line + strlen("\nPid:"), NULL, 10) : 0;
}

bool descriptor_names_this_process(int real) {
    struct stat given;
    struct stat folder;
    if (fstat(real, &given) == 0 && S_ISDIR(given.st_mode))
        return stat("/proc/self", &folder) == 0 && given.st_dev == folder.st_dev &&
               given.st_ino == folder.st_ino;
    long own = SYSTEM_CALL(SYS_pidfd_open, getpid());
    long id = pidfd_process(own);
    SYSTEM_CALL(SYS_close, own);
    return id > 0 && id == pidfd_process(real);
}
