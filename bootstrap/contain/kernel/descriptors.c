/* Opens, closes and replaces descriptors as a context sees them, on the records of ledger.h. In
 * this file `number` is what the context calls a descriptor, and `real` is what the kernel does. */
#include "descriptors.h"

#include "arch/calls.h"
#include "bands.h"
#include "base/error.h"
#include "base/lock_files.h"
#include "context/context.h"
#include "ledger.h"
#include "settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    STANDARD = 3,       /* how many standard streams there are */
    OUT_OF_THE_WAY = 32 /* above the numbers that programs and shells pick */
};

/* The view of a number as it holds now. When the context closes one of the host's descriptors, that
 * hides it only for as long as the host has the same file there. */
static struct view current_view(const struct context *context, int number) {
    struct view view = view_of(context, number);
    bool has_ended =
        view.meaning != ALIAS && view.identity && view.identity != identity_of(number, false);
    return has_ended ? (struct view){0} : view;
}

int descriptor_real(const struct context *context, int number) {
    if (!descriptors_of(context)->has_view)
        return number;
    struct view view = current_view(context, number);
    if (view.meaning == ALIAS || view.meaning == CLOSED)
        return view.meaning == ALIAS ? (int)view.real : -1;
    const struct record *record = record_at(number);
    return record && record->owner == (uint32_t)context->id && record->is_unseen ? -1 : number;
}

int descriptor_number(const struct context *context, int real) {
    for (int number = 0; number < descriptors_of(context)->views_end; number++)
        if (descriptor_real(context, number) == real)
            return number;
    return real;
}

bool descriptors_have_view(const struct context *context) {
    return descriptors_of(context)->has_view;
}

/* Copies a descriptor to a number from `lowest` on that is no alias. A child puts each alias in
 * place with dup3 (descriptors_apply_view), which would overwrite a copy at such a number. */
static long copy_from(const struct context *context, int real, int lowest, bool closes_on_exec) {
    long copy = SYSTEM_CALL(SYS_fcntl, real, closes_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD, lowest);
    if (copy < 0 || view_of(context, (int)copy).meaning != ALIAS)
        return copy;
    long next = copy_from(context, real, (int)copy + 1, closes_on_exec);
    SYSTEM_CALL(SYS_close, copy);
    return next;
}

/* Makes a copy to stand behind an alias, or for berth's own use. */
static long copy_aside(const struct context *context, int real) {
    long copy = copy_from(context, real, OUT_OF_THE_WAY, true);
    return copy < 0 ? copy_from(context, real, STANDARD, true) : copy;
}

static void set_alias(struct context *context, int number, int real, bool closes_on_exec) {
    struct view old = view_set(context, number,
                               (struct view){ALIAS, closes_on_exec, (unsigned)real & 0x1fffffff});
    if (old.meaning == ALIAS && record_of_own(context, (int)old.real))
        record_release(context, (int)old.real);
}

/* The number `real` is about to be an alias. If the descriptor behind another alias lies there,
 * this moves it; see copy_from. False if that fails. */
static bool vacate(struct context *context, int real) {
    const struct record *record = record_of_own(context, real);
    for (int number = 0; record && record->is_unseen && record->is_in_use &&
                         number < descriptors_of(context)->views_end;
         number++) {
        struct view view = view_of(context, number);
        if (view.meaning != ALIAS || (int)view.real != real)
            continue;
        long copy = copy_aside(context, real);
        if (copy < 0)
            return false;
        record_own(context, (int)copy, record->is_unshared, true);
        set_alias(context, number, (int)copy, view.closes_on_exec);
        break;
    }
    return true;
}

/* The number that a new descriptor takes in the context's view, or -1 if it needs none. A process
 * would give the lowest free number, which may be one that is closed only in the view. A library is
 * given only 0, 1 and 2 that way, since it may hand any other number to the host. */
static int closed_number(const struct context *context, int lowest, int real) {
    const struct descriptors *own = descriptors_of(context);
    int end = own->is_executables ? own->views_end : STANDARD;
    for (int number = lowest; number < end && number <= real; number++) {
        enum meaning meaning = view_of(context, number).meaning;
        if (meaning == CLOSED || (number == real && meaning != ALIAS && real < STANDARD))
            return number;
    }
    return real < STANDARD && view_of(context, real).meaning != ALIAS ? real : -1;
}

/* A context's numbers are not the lowest free ones, so its RLIMIT_NOFILE limits how many
 * descriptors it has, and not how high they go. */
static bool is_at_limit(const struct context *context, long real) {
    rlim_t limit = setting_descriptor_limit(context);
    int end = descriptors_of(context)->owned_end;
    if ((rlim_t)real < limit && (rlim_t)end <= limit)
        return false;
    rlim_t count = STANDARD;
    for (int at = STANDARD; at < end; at++) {
        const struct record *record = record_at(at);
        count += record && record->owner == (uint32_t)context->id && !record->is_unseen;
    }
    return count >= limit;
}

long descriptor_adopt(struct context *context, long real, int lowest, bool is_unshared) {
    if (real < 0)
        return real;
    int number = closed_number(context, lowest, (int)real);
    /* An executable expects low numbers, and a caller that names a number expects that one. */
    if (number < 0 && lowest <= STANDARD && !descriptors_of(context)->is_executables)
        real = band_move_into(context, (int)real);
    if (RARELY(is_at_limit(context, real))) {
        close_sparing_locks((int)real);
        return -EMFILE;
    }
    if (real >= STANDARD && (number < 0 || number == real) &&
        view_of(context, (int)real).meaning != ALIAS) {
        view_set(context, (int)real, (struct view){0});
        record_own(context, (int)real, is_unshared, false);
        return real;
    }
    /* The descriptor cannot stay at `real`. It moves behind an alias at `number`, or else to a
     * number that is no alias. */
    bool closes_on_exec = SYSTEM_CALL(SYS_fcntl, real, F_GETFD) & FD_CLOEXEC;
    int from = real < STANDARD ? STANDARD : (int)real;
    long copy = number >= 0 ? copy_aside(context, (int)real)
                            : copy_from(context, (int)real, from, closes_on_exec);
    if (!lock_files_take_over(NULL, (int)real))
        SYSTEM_CALL(SYS_close, real);
    if (copy < 0 || number < 0)
        return descriptor_adopt(context, copy, INT_MAX, is_unshared);
    record_own(context, (int)copy, is_unshared, true);
    set_alias(context, number, (int)copy, closes_on_exec);
    return number;
}

long descriptor_adopt_unseen(struct context *context, long real) {
    long copy = real < 0 ? real : copy_aside(context, (int)real);
    SYSTEM_CALL(SYS_close, real);
    if (copy >= 0)
        record_own(context, (int)copy, false, true);
    return copy;
}

static bool hides_for_good(const struct context *context, int number) {
    return number < STANDARD || descriptors_of(context)->is_executables;
}

/* The view of a number that the context has closed without owning what is really there. Unless the
 * number is hidden for good, the view names the host's file; see current_view. */
static struct view closed_view(const struct context *context, int number) {
    if (hides_for_good(context, number))
        return (struct view){CLOSED};
    uint32_t identity = identity_of(number, true);
    return (struct view){identity ? CLOSED : AS_IT_IS, .identity = identity};
}

long descriptor_close(struct context *context, int number) {
    int real = descriptor_real(context, number);
    if (real >= 0 && view_of(context, number).meaning == ALIAS) {
        struct view old = view_set(context, number, closed_view(context, number));
        if (old.meaning != ALIAS || !record_of_own(context, (int)old.real))
            return -EBADF;
        return record_release(context, (int)old.real);
    }
    if (record_of_own(context, real))
        return record_release(context, real);
    if (SYSTEM_CALL(SYS_fcntl, real, F_GETFD) < 0 || lock_files_have(real))
        return -EBADF;
    lock_files_drop_for(context, real);
    view_set(context, number, closed_view(context, number));
    return 0;
}

/* Another thread must never find the number closed during a dup3, so a file of the context's own is
 * replaced where it lies. False if that would drop the host's locks on the file, take the file from
 * a checkpoint, or lose a signalfd's feed. */
static bool replace_in_place(struct context *context, int real, int old, int flags) {
    struct record *record = record_of_own(context, old);
    if (!record || record->saves || record->feed || lock_files_matter(old) ||
        SYSTEM_CALL(SYS_dup3, real, old, record->is_unseen ? O_CLOEXEC : flags) < 0)
        return false;
    record_own(context, old, false, record->is_unseen);
    return true;
}

long descriptor_replace(struct context *context, int real, int number, bool closes_on_exec) {
    struct rlimit limit = {0};
    int old = descriptor_real(context, number);
    bool is_alias = view_of(context, number).meaning == ALIAS;
    if (SYSTEM_CALL(SYS_fcntl, real, F_GETFD) < 0 || number < 0 ||
        (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)number >= limit.rlim_cur))
        return -EBADF;
    if (replace_in_place(context, real, old, closes_on_exec ? O_CLOEXEC : 0)) {
        if (is_alias)
            view_set(context, number,
                     (struct view){ALIAS, closes_on_exec, (unsigned)old & 0x1fffffff});
        return number;
    }
    bool is_free = !is_alias && number >= STANDARD && SYSTEM_CALL(SYS_fcntl, number, F_GETFD) < 0;
    long copy =
        is_free ? copy_from(context, real, number, closes_on_exec) : copy_aside(context, real);
    /* A copy that was meant to go aside lands there too, if a neighbour's file has just left. */
    if (copy == number) {
        SYSTEM_CALL(SYS_fcntl, copy, F_SETFD, closes_on_exec);
        return descriptor_adopt(context, copy, INT_MAX, false);
    }
    if (copy < 0 || !view_has_room(context, number) || !vacate(context, number)) {
        SYSTEM_CALL(SYS_close, copy);
        return -EMFILE;
    }
    SYSTEM_CALL(SYS_fcntl, copy, F_SETFD, FD_CLOEXEC);
    record_own(context, (int)copy, false, true);
    set_alias(context, number, (int)copy, closes_on_exec);
    if (!is_alias && record_of_own(context, old))
        record_release(context, old);
    else if (!is_alias)
        lock_files_drop_for(context, old);
    return number;
}

long descriptor_flags(const struct context *context, int number) {
    struct view view = current_view(context, number);
    long flags = SYSTEM_CALL(SYS_fcntl, descriptor_real(context, number), F_GETFD);
    return flags >= 0 && view.meaning != AS_IT_IS ? view.closes_on_exec : flags;
}

long descriptor_set_flags(struct context *context, int number, int flags) {
    struct view view = view_of(context, number);
    int real = descriptor_real(context, number);
    if (view.meaning != ALIAS && record_of_own(context, real))
        return SYSTEM_CALL(SYS_fcntl, real, F_SETFD, flags);
    if (SYSTEM_CALL(SYS_fcntl, real, F_GETFD) < 0)
        return -EBADF;
    if (view.meaning != ALIAS)
        view = (struct view){FLAGGED, .identity = closed_view(context, number).identity};
    view.closes_on_exec = (flags & FD_CLOEXEC) != 0;
    view_set(context, number, view);
    return 0;
}

void descriptor_note_signal(int real) {
    if (record_at(real))
        record_at(real)->has_signal = true;
}

bool descriptor_has_mark(int real) {
    return !(record_at(real) && record_at(real)->has_signal) &&
           SYSTEM_CALL(SYS_fcntl, real, F_GETSIG) == SIGIO;
}

bool descriptor_is_own(const struct context *context, int number) {
    return record_of_own(context, descriptor_real(context, number)) != NULL;
}

bool descriptor_is_known(const struct context *context, int number) {
    return view_of(context, number).meaning == FLAGGED || descriptor_is_own(context, number);
}

int descriptors_end(const struct context *context) {
    const struct descriptors *own = descriptors_of(context);
    return own->views_end > own->owned_end ? own->views_end : own->owned_end;
}

berth_status descriptor_give(struct context *context, int number) {
    const struct record *record = record_at(number);
    uint32_t identity = identity_of(number, false);
    if (!identity)
        return fail(BERTH_INVALID, "descriptor %d is not open", number);
    if (number < STANDARD)
        return fail(BERTH_INVALID, "a standard stream cannot be given; use the option `streams`");
    if (record && record->owner && record->identity == identity)
        return record->owner == (uint32_t)context->id && !record->is_unseen
                   ? BERTH_OK
                   : fail(BERTH_INVALID, "descriptor %d is not the host's to give", number);
    if (view_of(context, number).meaning == ALIAS)
        return fail(BERTH_INVALID, "the context has put a file of its own at number %d", number);
    /* As for a process that inherits one, the context's own limit does not count. */
    view_set(context, number, (struct view){0});
    record_own(context, number, false, false);
    return BERTH_OK;
}

berth_status descriptor_take(struct context *context, int number) {
    struct record *record = record_of_own(context, number);
    if (!record || record->is_unseen)
        return fail(BERTH_INVALID, "descriptor %d is not the context's", number);
    if (record->saves)
        return fail(BERTH_HELD, "a checkpoint of the context has descriptor %d", number);
    record->owner = 0;
    if (!record->has_signal)
        fcntl(number, F_SETSIG, 0);
    return BERTH_OK;
}

berth_status descriptor_set_stream(struct context *context, int number, int hosts) {
    long copy = copy_aside(context, hosts);
    errno = (int)-copy;
    if (copy == -EBADF)
        return fail(BERTH_INVALID, "descriptor %d, for its stream %d, is not open", hosts, number);
    if (copy < 0)
        return fail_system("cannot copy descriptor %d", hosts);
    record_own(context, (int)copy, false, true);
    /* The stream is kept open as if for a checkpoint, so that a reset can bring it back. */
    record_at((int)copy)->saves++;
    descriptors_of(context)->streams[number] = (int)copy;
    set_alias(context, number, (int)copy, false);
    return BERTH_OK;
}

void descriptors_hide_hosts(struct context *context) {
    DIR *folder = opendir("/proc/thread-self/fd");
    descriptors_of(context)->is_executables = true;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        const struct record *record = record_at(number);
        bool is_a_contexts =
            record && record->owner && record->identity == identity_of(number, false);
        if (entry->d_name[0] == '.' || number == dirfd(folder) ||
            view_of(context, number).meaning != AS_IT_IS || record_of_own(context, number))
            continue;
        if (is_a_contexts || fcntl(number, F_GETFD) == FD_CLOEXEC)
            view_set(context, number, (struct view){CLOSED});
        else if (number > STDERR_FILENO)
            descriptor_set_flags(context, number, 0);
    }
    if (folder)
        closedir(folder);
}

/* The descriptors of other contexts are set to close at the child's exec. Otherwise the child could
 * hold their pipes open. */
void descriptors_apply_view(const struct context *context) {
    for (int number = 0; number < descriptors_of(context)->views_end; number++) {
        struct view view = current_view(context, number);
        if (view.meaning == ALIAS)
            SYSTEM_CALL(SYS_dup3, view.real, number, view.closes_on_exec ? O_CLOEXEC : 0);
        else if (view.meaning == FLAGGED)
            SYSTEM_CALL(SYS_fcntl, number, F_SETFD, view.closes_on_exec);
    }
    for (int number = 0; number < descriptors_end(context); number++)
        if (descriptor_real(context, number) < 0)
            SYSTEM_CALL(SYS_close, number);
    for (int number = 0; number < records_limit(); number++) {
        const struct record *record = record_at(number);
        if (record->owner && record->owner != (uint32_t)context->id &&
            view_of(context, number).meaning != ALIAS &&
            record->identity == identity_of(number, false))
            SYSTEM_CALL(SYS_fcntl, number, F_SETFD, FD_CLOEXEC);
    }
}
