/* The few functions of libc that the stub calls, written over bare system calls. Linking libc
 * dynamically would tie a pack to a system. A static libc would take longer to start than all else
 * that the stub does. */
#include "machine.h"
#include "stub.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier) */

int *__errno_location(void) {
    static int number;
    return &number;
}

static const Elf64_auxv_t *from_kernel;

void libc_start(const Elf64_auxv_t *auxiliary) {
    from_kernel = auxiliary;
}

unsigned long getauxval(unsigned long type) {
    const Elf64_auxv_t *each = from_kernel;
    while (each->a_type != AT_NULL && each->a_type != type)
        each++;
    return each->a_type == type ? each->a_un.a_val : 0;
}

int getpagesize(void) {
    return (int)getauxval(AT_PAGESZ);
}

static long checked(long number, const uintptr_t arguments[6]) {
    long result = system_call_with(number, arguments);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

#define SIX(a, b, c, d, e, f, ...)                                                                 \
    (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), (uintptr_t)(e), (uintptr_t)(f)
#define CALL(name, ...) checked(SYS_##name, (uintptr_t[6]){SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0)})

int openat(int folder, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    unsigned mode = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    return (int)CALL(openat, folder, path, flags, mode);
}

int fcntl(int file, int command, ...) {
    va_list rest;
    va_start(rest, command);
    int value = va_arg(rest, int);
    va_end(rest);
    return (int)CALL(fcntl, file, command, value);
}

/* clang-format off */
int close(int file) { return (int)CALL(close, file); }
ssize_t pread(int file, void *to, size_t size, off_t at) { return CALL(pread64, file, to, size, at); }
ssize_t write(int file, const void *from, size_t size) { return CALL(write, file, from, size); }
off_t lseek(int file, off_t at, int how) { return CALL(lseek, file, at, how); }
ssize_t getdents64(int file, void *to, size_t size) { return CALL(getdents64, file, to, size); }
int flock(int file, int how) { return (int)CALL(flock, file, how); }
int fstat(int file, struct stat *to) { return (int)CALL(fstat, file, to); }
int fstatfs(int file, struct statfs *to) { return (int)CALL(fstatfs, file, to); }
int futimens(int file, const struct timespec times[2]) { return (int)CALL(utimensat, file, 0, times); }
int fstatat(int at, const char *path, struct stat *to, int how) { return (int)CALL(newfstatat, at, path, to, how); }
int mkdirat(int at, const char *path, mode_t mode) { return (int)CALL(mkdirat, at, path, mode); }
int unlinkat(int at, const char *path, int how) { return (int)CALL(unlinkat, at, path, how); }
int symlinkat(const char *text, int at, const char *path) { return (int)CALL(symlinkat, text, at, path); }
int renameat(int at, const char *old, int to, const char *new) { return (int)CALL(renameat, at, old, to, new); }
ssize_t readlinkat(int at, const char *path, char *to, size_t size) { return CALL(readlinkat, at, path, to, size); }
ssize_t pwrite(int file, const void *from, size_t size, off_t at) { return CALL(pwrite64, file, from, size, at); }
int fchmod(int file, mode_t mode) { return (int)CALL(fchmod, file, mode); }
ssize_t sendfile(int to, int from, off_t *at, size_t size) { return CALL(sendfile, to, from, at, size); }
pid_t getpid(void) { return (pid_t)CALL(getpid, 0); }
int syncfs(int file) { return (int)CALL(syncfs, file); }
char *getcwd(char *to, size_t size) { return CALL(getcwd, to, size) > 0 ? to : NULL; }
int mprotect(void *at, size_t size, int access) { return (int)CALL(mprotect, at, size, access); }
void *mmap(void *at, size_t size, int access, int how, int file, off_t from) { return (void *)CALL(mmap, at, size, access, how, file, from); }
int execve(const char *path, char *const *argv, char *const *envp) { return (int)CALL(execve, path, argv, envp); }
int clock_gettime(clockid_t clock, struct timespec *to) { return (int)CALL(clock_gettime, clock, to); }
/* clang-format on */

void _exit(int status) {
    for (;;)
        CALL(exit_group, status);
}

/* Nothing is ever freed or reused, so each block is zeroed. calloc and allocate rely on that. */
void *malloc(size_t size) {
    static LARGE _Alignas(16) char arena[4 << 20];
    static size_t used;
    size = (size + 15) & ~(size_t)15;
    if (size > sizeof arena - used) {
        errno = ENOMEM;
        return NULL;
    }
    return arena + (used += size) - size;
}

void *calloc(size_t count, size_t size) {
    return malloc(count * size);
}

/* The old size is unknown, so this may copy too much. That is safe, since the new block lies after
 * the old one in the arena, and the copy stops where it begins. */
void *realloc(void *old, size_t size) {
    char *block = malloc(size);
    size_t between = (size_t)(block - (char *)old);
    if (block && old)
        memcpy(block, old, size < between ? size : between);
    return block;
}

void free(void *block) {
    (void)block;
}

void *memchr(const void *bytes, int wanted, size_t size) {
    for (const unsigned char *at = bytes; size; size--, at++)
        if (*at == wanted)
            return (void *)at;
    return NULL;
}

void *memcpy(void *to, const void *from, size_t size) {
    copy_unchecked(to, from, size);
    return to;
}

void *memset(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = (char)byte;
    return to;
}

int memcmp(const void *one, const void *other, size_t size) {
    const unsigned char *a = one;
    const unsigned char *b = other;
    for (; size; size--, a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

/* The memcmp above stops at the first difference, so it never reads past a shorter string. */
int strcmp(const char *one, const char *other) {
    return memcmp(one, other, strlen(one) + 1);
}

char *strchr(const char *text, int wanted) {
    while (*text && *text != wanted)
        text++;
    return *text == wanted ? (char *)text : NULL;
}

char *strerror(int number) {
    static const char texts[][28] = {
        [EPERM] = "Operation not permitted",  [ENOENT] = "No such file or directory",
        [EIO] = "Input/output error",         [E2BIG] = "Argument list too long",
        [ENOEXEC] = "Exec format error",      [ENOMEM] = "Cannot allocate memory",
        [EACCES] = "Permission denied",       [ENOTDIR] = "Not a directory",
        [EMFILE] = "Too many open files",     [EFBIG] = "File too large",
        [ENOSPC] = "No space left on device", [EROFS] = "Read-only file system",
        [ENAMETOOLONG] = "File name too long"};
    static char other[] = "error number 000";
    if (number == EDQUOT)
        return "Disk quota exceeded";
    if (number < (int)(sizeof texts / sizeof *texts) && *texts[number])
        return (char *)texts[number];
    for (size_t i = 2; i <= 4; i++, number /= 10)
        other[sizeof other - i] = (char)('0' + number % 10);
    return other;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier) */
