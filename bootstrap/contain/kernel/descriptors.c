#include "descriptors.h"

#include "base/error.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/lock_files.h"
#include "base/locked_list.h"
#include "base/process.h"
#include "context/context.h"
#include "context/resource.h"
#include "hooks/common/lent_descriptors.h"
#include "machine.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TRACKED = 1 << 20, /* the kernel's usual ceiling */
    FIRST_SPARE = 64
};

/* For each number, the low half of its context's id, and a hash of its file; or 0. */
static _Atomic uint64_t *_Atomic records;

/* For each number, what its context's checkpoint makes of it. They follow the records. */
enum saving {
    NOT_SAVED,
    SAVED,
    SAVED_AND_REPLACED,
    SAVED_AND_CLOSED
};

#define SAVING(number) (((_Atomic uint8_t *)(records + TRACKED))[number])

struct saved_descriptors {
    size_t spares;
    size_t count;
    struct saved_descriptor {
        int number;
        int flags;
        int status_flags;
        off_t position;
        struct kept_file copy;
    } items[];
};

struct descriptors {
    struct saved_descriptors *kept;
    atomic_int end; /* past the highest that it has had */
    struct list spares;
};

/* A copy of the host's descriptor, whose number the context has taken. */
struct spare {
    int number;
    int flags;
    struct kept_file copy;
};

static struct descriptors *descriptors_of(const struct context *context) {
    return resource_state(context, &descriptor_resource);
}

berth_status descriptors_prepare(void) {
    const size_t size = TRACKED * (sizeof *records + 1);
    if (records)
        return BERTH_OK;
    void *table = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return fail_system("cannot make the table of descriptors");
    if (!atomic_compare_exchange_strong(&records, &(_Atomic uint64_t *){NULL}, table))
        munmap(table, size);
    return BERTH_OK;
}

/* These also stand in for a module's own system calls, so they do without libc. */
GENERAL_REGISTERS_ONLY static uint64_t record_for(const struct context *context, int number) {
    struct stat status;
    status.st_ino = status.st_dev = 0;
    if (system_call(SYS_fstat, (uintptr_t)number, (uintptr_t)&status, 0) != 0)
        return 0;
    return context->id << 32 | (uint32_t)(status.st_ino * 31 + status.st_dev) | 1;
}

GENERAL_REGISTERS_ONLY static bool is_tracked(int number) {
    return number >= 0 && number < TRACKED &&
           system_call(SYS_getpid, 0, 0, 0) == recorded_process();
}

GENERAL_REGISTERS_ONLY int descriptor_own(struct context *context, int number) {
    if (!is_tracked(number))
        return number;
    atomic_int *end = &descriptors_of(context)->end;
    records[number] = record_for(context, number);
    if (SAVING(number))
        SAVING(number) = SAVED_AND_REPLACED;
    for (int old = *end; old <= number && !atomic_compare_exchange_weak(end, &old, number + 1);) {
    }
    return number;
}

GENERAL_REGISTERS_ONLY void descriptor_disown(int number) {
    if (is_tracked(number))
        records[number] = 0;
}

bool descriptor_is_own(const struct context *context, int number) {
    uint64_t record = number >= 0 && number < TRACKED ? records[number] : 0;
    return record && record >> 32 == (uint32_t)context->id && record == record_for(context, number);
}

static int open_nothing(void) {
    return open("/", O_PATH | O_CLOEXEC);
}

bool descriptor_retire(struct context *context, int number) {
    int nothing = is_tracked(number) && SAVING(number) && descriptor_is_own(context, number)
                      ? open_nothing()
                      : -1;
    if (nothing < 0) {
        descriptor_disown(number);
        return false;
    }
    dup3(nothing, number, O_CLOEXEC);
    close(nothing);
    descriptor_own(context, number);
    SAVING(number) = SAVED_AND_CLOSED;
    return true;
}

int descriptor_next_own(const struct context *context, int number) {
    for (; number < descriptors_of(context)->end; number++)
        if (descriptor_is_own(context, number))
            return number;
    return -1;
}

static bool has_spare(const struct context *context, int number) {
    const struct list *spares = &descriptors_of(context)->spares;
    bool has = false;
    lock();
    for (size_t i = 0; i < spares->count; i++)
        has |= ((const struct spare *)spares->items[i])->number == number;
    unlock();
    return has;
}

/* An executable's run has set the host's descriptors aside already. */
bool descriptor_set_aside(struct context *context, int number) {
    int flags =
        is_tracked(number) && !context->modules.executable && !descriptor_is_own(context, number)
            ? fcntl(number, F_GETFD)
            : -1;
    if (flags < 0 || has_spare(context, number))
        return true;
    struct kept_file copy = {fcntl(number, F_DUPFD_CLOEXEC, FIRST_SPARE)};
    struct spare *spare =
        copy.number >= 0 && kept_file_identify(&copy) ? malloc(sizeof *spare) : NULL;
    if (spare)
        *spare = (struct spare){number, flags, copy};
    if (locked_push_owned(&descriptors_of(context)->spares, spare))
        return true;
    kept_file_close(&copy);
    return false;
}

int descriptor_replaced(struct context *context, int number) {
    return context->modules.executable && number <= STDERR_FILENO ? number
                                                                  : descriptor_own(context, number);
}

/* What a standard stream has buffered belongs to the file that is about to go. */
static void empty_standard_stream(int number) {
    FILE *const streams[] = {stdin, stdout, stderr};
    FILE *stream = number <= STDERR_FILENO ? streams[number] : NULL;
    if (!stream || ftrylockfile(stream) != 0)
        return;
    if (fileno(stream) == number) {
        if (__fwriting(stream))
            fflush(stream);
        __fpurge(stream);
        clearerr(stream);
    }
    funlockfile(stream);
}

static void put_back(const struct context *context, struct spare *spare) {
    if ((descriptor_is_own(context, spare->number) || fcntl(spare->number, F_GETFD) < 0) &&
        kept_file_is_open(&spare->copy)) {
        if (descriptor_is_own(context, spare->number))
            empty_standard_stream(spare->number);
        descriptor_disown(spare->number);
        dup3(spare->copy.number, spare->number, spare->flags & FD_CLOEXEC ? O_CLOEXEC : 0);
    }
    kept_file_close(&spare->copy);
}

static void close_one(int number) {
    descriptor_disown(number);
    descriptors_forget(number);
    close_sparing_locks(number);
}

static void close_unsaved(struct context *context, size_t saved_spares) {
    struct list *spares = &descriptors_of(context)->spares;
    for (void *spare; spares->count > saved_spares && locked_pop(spares, &spare); free(spare))
        put_back(context, spare);
    for (int number = 0; number < descriptors_of(context)->end; number++)
        if (!SAVING(number) && descriptor_is_own(context, number))
            close_one(number);
}

static void close_all(struct context *context) {
    close_unsaved(context, 0);
    list_free(&descriptors_of(context)->spares);
}

static void discard(void *argument) {
    struct saved_descriptors *saved = argument;
    for (size_t i = 0; i < saved->count; i++)
        kept_file_close(&saved->items[i].copy);
    free(saved);
}

/* Closing a real copy would drop the process's locks on its file, so until the checkpoint is kept
 * there is only a number for it. */
static int reserve_number(void) {
    int nothing = open_nothing();
    if (nothing < 0 || nothing >= FIRST_SPARE)
        return nothing;
    int number = fcntl(nothing, F_DUPFD_CLOEXEC, FIRST_SPARE);
    close(nothing);
    return number;
}

static berth_status save(struct context *context, void **out) {
    size_t count = 0;
    for (int number = 0; (number = descriptor_next_own(context, number)) >= 0; number++)
        count++;
    struct saved_descriptors *saved = *out = malloc(sizeof *saved + count * sizeof *saved->items);
    if (!saved)
        return fail_memory();
    *saved = (struct saved_descriptors){descriptors_of(context)->spares.count};
    for (int number = 0;
         saved->count < count && (number = descriptor_next_own(context, number)) >= 0; number++) {
        if (SAVING(number) == SAVED_AND_CLOSED)
            continue;
        struct saved_descriptor *item = &saved->items[saved->count++];
        *item = (struct saved_descriptor){number,
                                          fcntl(number, F_GETFD),
                                          fcntl(number, F_GETFL),
                                          lseek(number, 0, SEEK_CUR),
                                          {reserve_number()}};
        if (item->copy.number < 0 || !kept_file_identify(&item->copy))
            return fail_system("cannot copy its descriptor %d", number);
    }
    return BERTH_OK;
}

/* For the same reason, the last checkpoint's copy serves again if it can. */
static void take_copy(struct saved_descriptor *item, struct saved_descriptors *old) {
    struct kept_file reserved = item->copy;
    for (size_t i = 0; old && SAVING(item->number) == SAVED && i < old->count; i++)
        if (old->items[i].number == item->number && kept_file_is_open(&old->items[i].copy)) {
            item->copy = old->items[i].copy;
            old->items[i].copy = reserved;
            return;
        }
    dup3(item->number, reserved.number, O_CLOEXEC);
    kept_file_identify(&item->copy);
}

static void keep(struct context *context, void *argument) {
    struct saved_descriptors *old = descriptors_of(context)->kept;
    struct saved_descriptors *saved = descriptors_of(context)->kept = argument;
    for (size_t i = 0; saved && i < saved->count; i++)
        take_copy(&saved->items[i], old);
    for (size_t i = 0; old && i < old->count; i++) {
        int number = old->items[i].number;
        if (atomic_exchange(&SAVING(number), NOT_SAVED) == SAVED_AND_CLOSED &&
            descriptor_is_own(context, number))
            close_one(number);
    }
    for (size_t i = 0; saved && i < saved->count; i++)
        SAVING(saved->items[i].number) = SAVED;
}

/* The host may have closed it, and the number be somebody else's. Closing drops the process's
 * locks on a file, so one that is still in its place stays. */
static bool reopen(struct context *context, const struct saved_descriptor *saved) {
    bool is_own = descriptor_is_own(context, saved->number);
    if (is_own && SAVING(saved->number) == SAVED)
        return true;
    if (!kept_file_is_open(&saved->copy))
        return false;
    int number = is_own ? dup3(saved->copy.number, saved->number, O_CLOEXEC)
                        : fcntl(saved->copy.number, F_DUPFD_CLOEXEC, saved->number);
    if (number != saved->number) {
        close(number);
        return false;
    }
    descriptor_own(context, number);
    SAVING(number) = SAVED;
    return true;
}

static berth_status restore(struct context *context, void *argument) {
    const struct saved_descriptors *saved = argument;
    close_unsaved(context, saved->spares);
    for (const struct saved_descriptor *each = saved->items; each < saved->items + saved->count;
         each++) {
        if (!reopen(context, each))
            return fail(BERTH_SYSTEM, "its descriptor %d has been taken by other code",
                        each->number);
        fcntl(each->number, F_SETFD, each->flags);
        fcntl(each->number, F_SETFL, each->status_flags);
        if (each->position >= 0)
            lseek(each->number, each->position, SEEK_SET);
    }
    return BERTH_OK;
}

const struct resource descriptor_resource = {RESOURCE_STATE(struct descriptors),
                                             .is_contained = true,
                                             .undo = close_all,
                                             .save = save,
                                             .keep = keep,
                                             .restore = restore,
                                             .discard = discard};
