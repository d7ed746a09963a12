/* Each hook that takes a path passes it through common/self_path.h, and then calls libc. getauxval
 * answers from the executable's ELF headers. */
#include "self.h"

#include "base/macros.h"
#include "context/context.h"
#include "elf/file.h"
#include "hooks/common/self_path.h"
#include "image/hook.h"
#include "image/module.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

_Noreturn void report_overflow(void) __asm__("__chk_fail");

static ssize_t hook_readlinkat(int folder, const char *path, char *buffer, size_t size) {
    const char *target = self_translate(path);
    if (target == path || (int)size <= 0) /* the kernel refuses such a size */
        return readlinkat(folder, path, buffer, size);
    size_t length = strnlen(target, size);
    memcpy(buffer, target, length);
    return (ssize_t)length;
}

static ssize_t hook_readlink(const char *path, char *buffer, size_t size) {
    return hook_readlinkat(AT_FDCWD, path, buffer, size);
}

static ssize_t hook_readlinkat_chk(int folder, const char *path, char *buffer, size_t size,
                                   size_t room) {
    if (size > room)
        report_overflow();
    return hook_readlinkat(folder, path, buffer, size);
}

static ssize_t hook_readlink_chk(const char *path, char *buffer, size_t size, size_t room) {
    return hook_readlinkat_chk(AT_FDCWD, path, buffer, size, room);
}

static char *hook_realpath(const char *path, char *resolved) {
    return realpath(self_translate(path), resolved);
}

static char *hook_realpath_chk(const char *path, char *resolved, size_t room) {
    if (room < PATH_MAX)
        report_overflow();
    return hook_realpath(path, resolved);
}

static char *hook_canonicalize(const char *path) {
    return hook_realpath(path, NULL);
}

static int hook_stat(const char *path, struct stat *status) {
    return stat(self_translate(path), status);
}

static int hook_fstatat(int folder, const char *path, struct stat *status, int flags) {
    return fstatat(folder, flags & AT_SYMLINK_NOFOLLOW ? path : self_translate(path), status,
                   flags);
}

/* Programs that were built before glibc 2.33 call these. Each version has the same struct. */
static int hook_xstat(int version, const char *path, struct stat *status) {
    (void)version;
    return hook_stat(path, status);
}

static int hook_fxstatat(int version, int folder, const char *path, struct stat *status,
                         int flags) {
    (void)version;
    return hook_fstatat(folder, path, status, flags);
}

static int hook_statx(int folder, const char *path, int flags, unsigned mask,
                      struct statx *status) {
    return statx(folder, flags & AT_SYMLINK_NOFOLLOW ? path : self_translate(path), flags, mask,
                 status);
}

static int hook_posix_spawnp(pid_t *child, const char *name,
                             const posix_spawn_file_actions_t *actions,
                             const posix_spawnattr_t *attributes, char *const argv[],
                             char *const environment[]) {
    return posix_spawnp(child, self_translate(name), actions, attributes, argv, environment);
}

static int hook_posix_spawn(pid_t *child, const char *path,
                            const posix_spawn_file_actions_t *actions,
                            const posix_spawnattr_t *attributes, char *const argv[],
                            char *const environment[]) {
    return posix_spawn(child, self_translate(path), actions, attributes, argv, environment);
}

/* These are hooked only if glibc has them. A hook would make the name seem to exist in an older
 * glibc, and programs probe for it. */
#if __GLIBC_PREREQ(2, 39)
static int hook_pidfd_spawnp(int *child, const char *name,
                             const posix_spawn_file_actions_t *actions,
                             const posix_spawnattr_t *attributes, char *const argv[],
                             char *const environment[]) {
    return pidfd_spawnp(child, self_translate(name), actions, attributes, argv, environment);
}

static int hook_pidfd_spawn(int *child, const char *path, const posix_spawn_file_actions_t *actions,
                            const posix_spawnattr_t *attributes, char *const argv[],
                            char *const environment[]) {
    return pidfd_spawn(child, self_translate(path), actions, attributes, argv, environment);
}
#endif

/* The caller may have no context yet, since a copy of libc calls getauxval as it starts. */
static unsigned long hook_getauxval(const struct module *caller, unsigned long type) {
    const struct module *program = caller->context ? caller->context->modules.executable : NULL;
    const char *name = program ? caller->context->construction.started_as : NULL;
    if (!name)
        return getauxval(type);
    const struct elf *elf = module_elf(program);
    const Elf64_Phdr *headers = elf_segment(elf, PT_PHDR);
    if (headers && (type == AT_PHDR || type == AT_PHNUM))
        return type == AT_PHDR ? program->base + headers->p_vaddr : elf->segment_count;
    if (type == AT_ENTRY)
        return program->base + elf->header->e_entry;
    return type == AT_EXECFN ? (uintptr_t)name : getauxval(type);
}

int fortified_openat(int folder, const char *path, int flags) __asm__("__openat_2");

/* openat is variadic. If the caller gave no mode, `mode` is garbage, which libc then ignores. */
static int hook_openat(int folder, const char *path, int flags, mode_t mode) {
    const char *file = self_translate_open(path, flags);
    return path && !file ? -1 : openat(folder, file, flags, mode);
}

static int hook_open(const char *path, int flags, mode_t mode) {
    return hook_openat(AT_FDCWD, path, flags, mode);
}

/* The variant of _FORTIFY_SOURCE has no mode. libc's own is called, since it must abort a program
 * whose flags need one. */
static int hook_openat_2(int folder, const char *path, int flags) {
    const char *file = self_translate_open(path, flags);
    return path && !file ? -1 : fortified_openat(folder, file, flags);
}

static int hook_open_2(const char *path, int flags) {
    return hook_openat_2(AT_FDCWD, path, flags);
}

static const char *file_for_stream(const char *path, const char *mode) {
    return self_translate_open(path, *mode == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR);
}

static FILE *hook_fopen(const char *path, const char *mode) {
    const char *file = file_for_stream(path, mode);
    return path && !file ? NULL : fopen(file, mode);
}

/* A freopen that fails must still close the stream's descriptor. So for a refused path libc gets an
 * empty one, on which it fails in that way. */
static FILE *hook_freopen(const char *path, const char *mode, FILE *stream) {
    const char *file = file_for_stream(path, mode);
    int error = errno;
    FILE *result = freopen(path && !file ? "" : file, mode, stream);
    errno = path && !file ? error : errno;
    return result;
}

#define WITH_64(symbol, handler)                                                                   \
    IN_EXECUTABLES(symbol, handler), IN_EXECUTABLES(symbol "64", handler)

void auxiliary_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("__getauxval", hook_getauxval,
                    .flags = HOOK_IN_EXECUTABLES | HOOK_LEAVES_NOTHING),
        WITH_CALLER("getauxval", hook_getauxval,
                    .flags = HOOK_IN_EXECUTABLES | HOOK_LEAVES_NOTHING),
    };
    hooks_add(table, rows, COUNT(rows));
}

void self_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        IN_EXECUTABLES("readlink", hook_readlink),
        IN_EXECUTABLES("__readlink_chk", hook_readlink_chk),
        IN_EXECUTABLES("readlinkat", hook_readlinkat),
        IN_EXECUTABLES("__readlinkat_chk", hook_readlinkat_chk),
        IN_EXECUTABLES("realpath", hook_realpath),
        IN_EXECUTABLES("__realpath_chk", hook_realpath_chk),
        IN_EXECUTABLES("canonicalize_file_name", hook_canonicalize),
        IN_EXECUTABLES("stat", hook_stat),
        IN_EXECUTABLES("stat64", hook_stat),
        IN_EXECUTABLES("fstatat", hook_fstatat),
        IN_EXECUTABLES("fstatat64", hook_fstatat),
        IN_EXECUTABLES("__xstat", hook_xstat),
        IN_EXECUTABLES("__xstat64", hook_xstat),
        IN_EXECUTABLES("__fxstatat", hook_fxstatat),
        IN_EXECUTABLES("__fxstatat64", hook_fxstatat),
        IN_EXECUTABLES("statx", hook_statx),
        IN_EXECUTABLES("posix_spawn", hook_posix_spawn),
        IN_EXECUTABLES("posix_spawnp", hook_posix_spawnp),
#if __GLIBC_PREREQ(2, 39)
        IN_EXECUTABLES("pidfd_spawn", hook_pidfd_spawn),
        IN_EXECUTABLES("pidfd_spawnp", hook_pidfd_spawnp),
#endif
        WITH_64("open", hook_open),
        WITH_64("openat", hook_openat),
        WITH_64("__open", hook_open),
        IN_EXECUTABLES("__open_2", hook_open_2),
        IN_EXECUTABLES("__open64_2", hook_open_2),
        IN_EXECUTABLES("__openat_2", hook_openat_2),
        IN_EXECUTABLES("__openat64_2", hook_openat_2),
        WITH_64("fopen", hook_fopen),
        WITH_64("freopen", hook_freopen),
    };
    hooks_add(table, rows, COUNT(rows));
}
