/* Follows chdir, fchdir, getcwd and umask without changing the process. Folders are counted O_PATH
 * descriptors. A call that cannot take a folder as an argument, or that needs the context's umask,
 * is made on a brief thread that has its own. */
#include "folder.h"

#include "arch/calls.h"
#include "base/error.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/text.h"
#include "call.h"
#include "context/context.h"
#include "context/resource.h"
#include "signals/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct folder {
    struct kept_file file;
    uint64_t mount;
    unsigned users;
};

struct place {
    struct folder *folder; /* NULL for the host's, if that could not be opened */
    bool has_umask;        /* until it calls umask, it has the host's */
    mode_t umask;
    mode_t hosts_umask;
};

struct current_folder {
    struct place now;
    struct folder *first;
    struct folder *previous; /* kept open, as another thread may be about to use its number */
};

static struct list folders;

static struct current_folder *current_of(const struct context *context) {
    return resource_state(context, &current_folder_resource);
}

static struct folder *retain(struct folder *folder) {
    lock();
    if (folder)
        folder->users++;
    unlock();
    return folder;
}

static void release(struct folder *folder) {
    lock();
    bool is_last = folder && --folder->users == 0;
    if (is_last)
        list_remove(&folders, folder);
    if (!folders.count)
        list_free(&folders);
    unlock();
    if (!is_last)
        return;
    if (kept_file_is_open(&folder->file))
        SYSTEM_CALL(SYS_close, folder->file.number);
    free(folder);
}

/* Sets the folder's device, inode and mount to those of `path`, or of `from` if the path is "". */
static bool identify(struct folder *folder, int from, const char *path) {
    struct statx status = {0};
    long result =
        SYSTEM_CALL(SYS_statx, from, path, AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status);
    folder->file.device = makedev(status.stx_dev_major, status.stx_dev_minor);
    folder->file.inode = status.stx_ino;
    folder->mount = status.stx_mnt_id;
    return result == 0;
}

/* The folder at that path, with one more user, if any context has it open already; or NULL. */
static struct folder *find_open(int from, const char *path) {
    struct folder *found = NULL;
    struct folder wanted;
    lock();
    bool has_any = folders.count > 0;
    unlock();
    if (!has_any || !identify(&wanted, from, path))
        return NULL;
    lock();
    for (size_t i = 0; i < folders.count && !found; i++) {
        struct folder *each = folders.items[i];
        if (each->file.inode == wanted.file.inode && each->mount == wanted.mount &&
            each->file.device == wanted.file.device && kept_file_is_open(&each->file))
            found = each;
    }
    if (found)
        found->users++;
    unlock();
    return found;
}

/* `path` is ".", so that the kernel checks the right to search the folder, as chdir would. */
static long open_folder(int from, const char *path, struct folder **out) {
    enum {
        OUT_OF_THE_WAY = 64
    };
    if ((*out = find_open(from, path)))
        return 0;
    long low = SYSTEM_CALL(SYS_openat, from, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (low < 0)
        return low;
    long number = SYSTEM_CALL(SYS_fcntl, low, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
    if (number < 0)
        number = SYSTEM_CALL(SYS_fcntl, low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    SYSTEM_CALL(SYS_close, low);
    if (number < 0)
        return number;
    if ((*out = malloc(sizeof **out))) {
        **out = (struct folder){{(int)number}, .users = 1};
        if (!identify(*out, (int)number, ""))
            kept_file_identify(&(*out)->file);
    }
    if (locked_push_owned(&folders, *out))
        return 0;
    *out = NULL;
    SYSTEM_CALL(SYS_close, number);
    return -ENOMEM;
}

static long open_named(int from, const char *path, struct folder **out) {
    long named = SYSTEM_CALL(SYS_openat, from, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (named < 0)
        return named;
    long result = open_folder((int)named, ".", out);
    SYSTEM_CALL(SYS_close, named);
    return result;
}

berth_status folder_begin(struct context *context, const char *path) {
    struct current_folder *own = current_of(context);
    long result =
        path ? open_named(AT_FDCWD, path, &own->first) : open_folder(AT_FDCWD, ".", &own->first);
    own->now.folder = retain(own->first);
    errno = (int)-result;
    if (result == 0 || (!path && result == -EACCES))
        return BERTH_OK;
    if (path && (result == -ENOENT || result == -ENOTDIR))
        return fail(BERTH_NOT_FOUND, "the context's folder %s: %s", path, strerror(errno));
    return fail_system("cannot open the context's folder %s", path ? path : ".");
}

int folder_number(const struct context *context) {
    const struct folder *folder = current_of(context)->now.folder;
    return folder ? folder->file.number : AT_FDCWD;
}

bool folder_is_hosts(const struct context *context) {
    const struct folder *folder = current_of(context)->now.folder;
    return !folder || kept_file_is_at(&folder->file, ".");
}

struct errand {
    const struct call *call;
    int folder;
    long umask; /* negative to leave it */
    long result;
};

static void run_errand(void *argument) {
    struct errand *errand = argument;
    errand->result = errand->folder == AT_FDCWD ? 0 : SYSTEM_CALL(SYS_fchdir, errand->folder);
    if (errand->umask >= 0)
        SYSTEM_CALL(SYS_umask, errand->umask);
    if (errand->result == 0)
        errand->result = call_now(errand->call);
}

/* Makes the call in that folder and with that umask. A thread can have a folder and a umask of its
 * own, but can never share the process's again. So a brief thread without CLONE_FS makes the call,
 * which takes about 20 µs. */
static long call_apart(const struct call *call, int folder, long umask) {
    struct errand errand = {call, folder, umask};
    uint64_t mask = real_mask_set(SIG_BLOCK, UINT64_MAX);
    long thread = call_on_brief_thread(run_errand, &errand,
                                       CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_SIGHAND |
                                           CLONE_THREAD | CLONE_SYSVSEM);
    real_mask_set(SIG_SETMASK, mask);
    return thread < 0 ? thread : errand.result;
}

/* Whether the call may create a file, so that the umask matters. An open of an existing file does
 * not. That may be a pipe, whose open blocks, and the brief thread must not block. */
static bool creates(const struct call *call) {
    uint64_t flags = (unsigned)call->a[2];
    if (call->number != SYS_openat && call->number != SYS_openat2)
        return true;
    if (call->number == SYS_openat2 && !guest_read(&flags, call->a[2], sizeof flags))
        return false;
    return (flags & O_TMPFILE) == O_TMPFILE ||
           ((flags & O_CREAT) && SYSTEM_CALL(SYS_faccessat, call->a[0], call->a[1], F_OK) != 0);
}

long folder_make_call(const struct call *call, bool needs_folder, bool needs_umask) {
    const struct place *now = &current_of(call->context)->now;
    needs_folder = needs_folder && !folder_is_hosts(call->context);
    needs_umask = needs_umask && now->has_umask && now->umask != now->hosts_umask && creates(call);
    if (!needs_folder && !needs_umask)
        return call_waiting(call);
    return call_apart(call, needs_folder ? folder_number(call->context) : AT_FDCWD,
                      needs_umask ? (long)now->umask : -1);
}

static void move_to(struct context *context, struct folder *folder) {
    struct current_folder *own = current_of(context);
    lock();
    struct folder *oldest = own->previous;
    own->previous = own->now.folder;
    own->now.folder = folder;
    unlock();
    release(oldest);
}

static long set_umask(struct call *call, struct place *now) {
    if (!now->has_umask) {
        /* The umask can be read only by setting it, so the brief thread does that to its own. */
        long hosts = call_apart(call, AT_FDCWD, -1);
        now->umask = now->hosts_umask = hosts < 0 ? S_IWGRP | S_IWOTH : (mode_t)hosts;
        now->has_umask = true;
    }
    mode_t before = now->umask;
    now->umask = call->a[0] & (S_IRWXU | S_IRWXG | S_IRWXO);
    return before;
}

long folder_call(struct call *call) {
    struct folder *folder = NULL;
    if (call->number == SYS_getcwd)
        return folder_make_call(call, true, false);
    if (call->number == SYS_umask)
        return set_umask(call, &current_of(call->context)->now);
    if (call->number == SYS_fchdir && (int)call->a[0] < 0)
        return -EBADF;
    long result = call->number == SYS_fchdir
                      ? open_folder((int)call->a[0], ".", &folder)
                      : open_named(folder_number(call->context), (const char *)call->a[0], &folder);
    if (result == 0)
        move_to(call->context, folder);
    return result;
}

char *folder_path_for_host(struct context *context, const char *path) {
    char folder[PATH_MAX];
    if (folder_is_hosts(context))
        return strdup(path);
    struct call call = {SYS_getcwd, {(uintptr_t)folder, sizeof folder}};
    if (call_apart(&call, folder_number(context), -1) > 0)
        return text_format("%s/%s", folder, path);
    /* A deleted folder has no name, and the host's must not take its place. */
    return text_format("/proc/thread-self/fd/%d/%s", folder_number(context), path);
}

void folder_apply(const struct context *context) {
    const struct place *now = &current_of(context)->now;
    if (now->folder)
        SYSTEM_CALL(SYS_fchdir, now->folder->file.number);
    if (now->has_umask)
        SYSTEM_CALL(SYS_umask, now->umask);
}

static void go_to(struct context *context, struct place place) {
    struct current_folder *own = current_of(context);
    if (own->now.folder != place.folder) {
        retain(place.folder);
        release(own->now.folder);
    }
    if (own->previous)
        release(own->previous);
    own->previous = NULL;
    own->now = place;
}

static void go_to_first(struct context *context) {
    go_to(context, (struct place){current_of(context)->first});
}

static void leave(struct context *context) {
    go_to(context, (struct place){0});
    release(current_of(context)->first);
}

static berth_status save(struct context *context, void **saved) {
    const struct place *now = &current_of(context)->now;
    berth_status status = save_bytes(saved, now, sizeof *now);
    if (!status)
        retain(now->folder);
    return status;
}

static berth_status restore(struct context *context, void *saved) {
    go_to(context, *(const struct place *)saved);
    return BERTH_OK;
}

static void discard(struct context *context, void *saved) {
    (void)context;
    release(((struct place *)saved)->folder);
    free(saved);
}

const struct resource current_folder_resource = {RESOURCE_STATE(struct current_folder),
                                                 .is_contained = true,
                                                 .free = leave,
                                                 .reset = go_to_first,
                                                 .save = save,
                                                 .restore = restore,
                                                 .discard = discard};
