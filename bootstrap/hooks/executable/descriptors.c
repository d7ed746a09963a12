#include "descriptors.h"

#include "hooks/common/lent_descriptors.h"
#include "hooks/common/self_path.h"
#include "image/hook.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

static int hook_closedir(DIR *folder) {
    if (!folder) {
        errno = EINVAL;
        return -1;
    }
    descriptors_forget(dirfd(folder));
    return closedir(folder);
}

/* A source that is not open must not cost the host its descriptor. */
static int hook_dup3(int from, int to, int flags) {
    if (descriptor_is_hidden(from))
        return -1;
    if (from == to || fcntl(from, F_GETFD) < 0)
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
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? descriptor_opened(result) : result;
}

static int hook_openat(int folder, const char *path, int flags, mode_t mode) {
    return descriptor_opened(openat(folder, self_translate(path), flags, mode));
}

static int hook_open(const char *path, int flags, mode_t mode) {
    return hook_openat(AT_FDCWD, path, flags, mode);
}

static int hook_creat(const char *path, mode_t mode) {
    return hook_open(path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

static int hook_mkostemp(char *pattern, int flags) {
    return descriptor_opened(mkostemp(pattern, flags));
}

static int hook_mkstemp(char *pattern) {
    return hook_mkostemp(pattern, 0);
}

static FILE *opened_stream(FILE *stream) {
    if (stream)
        descriptor_opened(fileno(stream));
    return stream;
}

static FILE *hook_fopen(const char *path, const char *mode) {
    return opened_stream(fopen(self_translate(path), mode));
}

/* Closing the stream will close the descriptor, so an inherited one becomes the program's. */
static FILE *hook_fdopen(int number, const char *mode) {
    FILE *stream = fdopen(number, mode);
    return stream && descriptor_vacate(number) ? opened_stream(stream) : stream;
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

#define WITH_64(symbol, handler)                                                                   \
    IN_EXECUTABLES(symbol, handler), IN_EXECUTABLES(symbol "64", handler)

const struct hook descriptor_hooks[] = {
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
    IN_EXECUTABLES("__open_2", hook_open),
    IN_EXECUTABLES("__open64_2", hook_open),
    IN_EXECUTABLES("__openat_2", hook_openat),
    IN_EXECUTABLES("__openat64_2", hook_openat),
    WITH_64("creat", hook_creat),
    WITH_64("mkstemp", hook_mkstemp),
    WITH_64("mkostemp", hook_mkostemp),
    WITH_64("fopen", hook_fopen),
    WITH_64("tmpfile", hook_tmpfile),
    IN_EXECUTABLES("fdopen", hook_fdopen),
    IN_EXECUTABLES("opendir", hook_opendir),
    IN_EXECUTABLES("pipe", hook_pipe),
    IN_EXECUTABLES("pipe2", hook_pipe2),
    IN_EXECUTABLES("socket", hook_socket),
    IN_EXECUTABLES("socketpair", hook_socketpair),
    IN_EXECUTABLES("eventfd", hook_eventfd),
    IN_EXECUTABLES("epoll_create1", hook_epoll_create1),
    {0},
};
