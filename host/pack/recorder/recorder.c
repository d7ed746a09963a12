/* lib/berth/recorder.so: the audit module of `berth pack --record`. ld.so tells it of each dlopen
 * in a recorded process, and it appends that to the log of record.h. It links no libc. */
#include "machine.h"
#include "pack/record.h"
#include "run/audit/parts.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static const char *log_path;
/* Set from the end of one load until the first module of the next is opened. That module is the one
 * that dlopen has asked for; the rest are its dependencies. */
static bool is_between_loads;

static __attribute__((constructor)) void find_log(int argc, char **argv, char **environment) {
    (void)argc;
    (void)argv;
    for (; *environment && !log_path; environment++)
        log_path = AFTER(*environment, RECORD_VARIABLE "=");
}

static struct iovec with_end(const char *text) {
    return (struct iovec){(void *)text, whole(text).length + 1};
}

/* The name that was last asked for is in `scratch`. */
static void write_down(const char *path) {
    static char program[LONGEST_PATH];
    system_call_with(SYS_readlinkat,
                     (uintptr_t[6]){(uintptr_t)AT_FDCWD, (uintptr_t) "/proc/self/exe",
                                    (uintptr_t)program, sizeof program - 1});
    static char folder[LONGEST_PATH];
    system_call(SYS_getcwd, (uintptr_t)folder, sizeof folder, 0);
    struct iovec parts[] = {with_end(program), with_end(folder), with_end(scratch), with_end(path)};
    long log = system_call(SYS_openat, (uintptr_t)AT_FDCWD, (uintptr_t)log_path,
                           O_WRONLY | O_APPEND | O_CLOEXEC);
    system_call(SYS_writev, (uintptr_t)log, (uintptr_t)parts, sizeof parts / sizeof *parts);
    system_call(SYS_close, (uintptr_t)log, 0, 0);
}

EXPORTED unsigned la_version(unsigned version) {
    if (!log_path)
        return 0;
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* The request itself is logged too, since la_objopen is not called for a library that is already
 * loaded under another name. */
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    if (flag == LA_SER_ORIG && is_between_loads && compose(whole(name), NULL))
        write_down("");
    return (char *)name;
}

EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
    (void)space;
    (void)cookie;
    if (is_between_loads)
        write_down(map->l_name);
    is_between_loads = false;
    return 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    is_between_loads |= flag == LA_ACT_CONSISTENT;
}
