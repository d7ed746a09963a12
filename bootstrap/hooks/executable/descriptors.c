#include "descriptors.h"

#include "base/macros.h"
#include "glibc/streams.h"
#include "hooks/common/lent_descriptors.h"
#include "hooks/common/self_path.h"
#include "image/hook.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

int fortified_openat(int folder, const char *path, int flags) __asm__("__openat_2");

static int hook_closedir(DIR *folder) {
    if (!folder) {
        errno = EINVAL;
        return -1;
    }
    descriptors_forget(dirfd(folder));
    return closedir(folder);
}

/* A call that will be refused must not cost the host its descriptor. */
static int hook_dup3(int from, int to, int flags) {
    if (descriptor_is_hidden(from))
        return -1;
    if (from == to || (flags & ~O_CLOEXEC) || fcntl(from, F_GETFD) < 0)
        return dup3(from, to, flags);
    return descriptor_vacate(to) ? descriptor_opened(dup3(from, to, flags)) : -1;
}

static int hook_dup2(int from, int to) {
    return from == to && !descriptor_is_hidden(from) ? dup2(from, to) : hook_dup3(from, to, 0);
}

static int hook_dup(int from) {
    return descriptor_is_hidden(from) ? -1 : descriptor_opened(dup(from));
}

/* The last argument is passed on whether or not the caller gave one, here and in openat. */
static int hook_fcntl(int number, int command, void *argument) {
    int result = descriptor_is_hidden(number) ? -1 : fcntl(number, command, argument);
    if (command == F_SETFD && result == 0)
        descriptor_flags_changed(number);
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? descriptor_opened(result) : result;
}

static int hook_openat(int folder, const char *path, int flags, mode_t mode) {
    const char *file = self_translate_open(path, flags);
    return path && !file ? -1 : descriptor_opened(openat(folder, file, flags, mode));
}

/* It has no mode, and libc ends a program whose flags need one. */
static int hook_openat_2(int folder, const char *path, int flags) {
    const char *file = self_translate_open(path, flags);
    return path && !file ? -1 : descriptor_opened(fortified_openat(folder, file, flags));
}

static int hook_open_2(const char *path, int flags) {
    return hook_openat_2(AT_FDCWD, path, flags);
}

static int hook_open(const char *path, int flags, mode_t mode) {
    return hook_openat(AT_FDCWD, path, flags, mode);
}

static int hook_creat(const char *path, mode_t mode) {
    return hook_open(path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

static int hook_mkostemps(char *pattern, int suffix_length, int flags) {
    return descriptor_opened(mkostemps(pattern, suffix_length, flags));
}

static int hook_mkstemps(char *pattern, int suffix_length) {
    return hook_mkostemps(pattern, suffix_length, 0);
}

static int hook_mkostemp(char *pattern, int flags) {
    return hook_mkostemps(pattern, 0, flags);
}

static int hook_mkstemp(char *pattern) {
    return hook_mkostemps(pattern, 0, 0);
}

static FILE *opened_stream(FILE *stream) {
    if (stream)
        descriptor_opened(fileno(stream));
    return stream;
}

static const char *file_for_stream(const char *path, const char *mode) {
    return self_translate_open(path, *mode == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR);
}

static FILE *hook_fopen(const char *path, const char *mode) {
    const char *file = file_for_stream(path, mode);
    return path && !file ? NULL : opened_stream(fopen(file, mode));
}

/* The stream keeps its number, or loses its descriptor if the call fails, as an empty path does. */
static FILE *hook_freopen(const char *path, const char *mode, FILE *stream) {
    int number = stream_number(stream);
    const char *file = file_for_stream(path, mode);
    int error = errno;
    FILE *result = freopen(path && !file ? "" : file, mode, stream);
    if (!result)
        descriptors_forget(number);
    if (path && !file)
        errno = error;
    return result;
}

/* Closing the stream will close the descriptor, so an inherited one becomes the program's. */
static void *adopted(void *stream, int number) {
    if (stream && descriptor_vacate(number))
        descriptor_opened(number);
    return stream;
}

static FILE *hook_fdopen(int number, const char *mode) {
    return descriptor_is_hidden(number) ? NULL : adopted(fdopen(number, mode), number);
}

static DIR *hook_fdopendir(int number) {
    return descriptor_is_hidden(number) ? NULL : adopted(fdopendir(number), number);
}

static FILE *hook_tmpfile(void) {
    return opened_stream(tmpfile());
}

static DIR *hook_opendir(const char *path) {
    DIR *folder = opendir(path);
    if (folder)
        descriptor_opened(dirfd(folder));
    return folder;
}

static int opened_pair(int result, const int pair[2]) {
    for (size_t i = 0; result == 0 && i < 2; i++)
        descriptor_opened(pair[i]);
    return result;
}

static int hook_pipe2(int pair[2], int flags) {
    return opened_pair(pipe2(pair, flags), pair);
}

static int hook_pipe(int pair[2]) {
    return hook_pipe2(pair, 0);
}

static int hook_socketpair(int domain, int type, int protocol, int pair[2]) {
    return opened_pair(socketpair(domain, type, protocol, pair), pair);
}

static int hook_socket(int domain, int type, int protocol) {
    return descriptor_opened(socket(domain, type, protocol));
}

static int hook_eventfd(unsigned count, int flags) {
    return descriptor_opened(eventfd(count, flags));
}

static int hook_epoll_create1(int flags) {
    return descriptor_opened(epoll_create1(flags));
}

static int hook_epoll_create(int size) {
    return descriptor_opened(epoll_create(size));
}

#define WITH_64(symbol, handler)                                                                   \
    IN_EXECUTABLES(symbol, handler), IN_EXECUTABLES(symbol "64", handler)

void descriptor_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        IN_EXECUTABLES("close", descriptors_close),
        IN_EXECUTABLES("close_range", descriptors_close_range),
        IN_EXECUTABLES("closefrom", descriptors_closefrom),
        IN_EXECUTABLES("closedir", hook_closedir),
        IN_EXECUTABLES("fork", descriptors_fork),
        IN_EXECUTABLES("dup", hook_dup),
        IN_EXECUTABLES("dup2", hook_dup2),
        IN_EXECUTABLES("dup3", hook_dup3),
        WITH_64("fcntl", hook_fcntl),
        WITH_64("open", hook_open),
        WITH_64("openat", hook_openat),
        IN_EXECUTABLES("__open_2", hook_open_2),
        IN_EXECUTABLES("__open64_2", hook_open_2),
        IN_EXECUTABLES("__openat_2", hook_openat_2),
        IN_EXECUTABLES("__openat64_2", hook_openat_2),
        WITH_64("creat", hook_creat),
        WITH_64("mkstemp", hook_mkstemp),
        WITH_64("mkostemp", hook_mkostemp),
        WITH_64("mkstemps", hook_mkstemps),
        WITH_64("mkostemps", hook_mkostemps),
        WITH_64("fopen", hook_fopen),
        WITH_64("freopen", hook_freopen),
        WITH_64("tmpfile", hook_tmpfile),
        IN_EXECUTABLES("fdopen", hook_fdopen),
        IN_EXECUTABLES("fdopendir", hook_fdopendir),
        IN_EXECUTABLES("opendir", hook_opendir),
        IN_EXECUTABLES("pipe", hook_pipe),
        IN_EXECUTABLES("pipe2", hook_pipe2),
        IN_EXECUTABLES("socket", hook_socket),
        IN_EXECUTABLES("socketpair", hook_socketpair),
        IN_EXECUTABLES("eventfd", hook_eventfd),
        IN_EXECUTABLES("epoll_create1", hook_epoll_create1),
        IN_EXECUTABLES("epoll_create", hook_epoll_create),
        /* glibc exports these under a second name. */
        IN_EXECUTABLES("__close", descriptors_close),
        IN_EXECUTABLES("__fork", descriptors_fork),
        IN_EXECUTABLES("__dup2", hook_dup2),
        IN_EXECUTABLES("__fcntl", hook_fcntl),
        IN_EXECUTABLES("__pipe", hook_pipe),
        WITH_64("__open", hook_open),
    };
    hooks_add(table, rows, COUNT(rows));
}
