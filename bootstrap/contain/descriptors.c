#include "descriptors.h"

#include "base/error.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/process.h"
#include "context/context.h"
#include "context/resource.h"
#include "hooks/common/lent_descriptors.h"
#include "machine.h"

#include <fcntl.h>
#include <stdatomic.h>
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

struct descriptors {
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
    const size_t size = TRACKED * sizeof *records;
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

static void put_back(const struct context *context, struct spare *spare) {
    if ((descriptor_is_own(context, spare->number) || fcntl(spare->number, F_GETFD) < 0) &&
        kept_file_is_open(&spare->copy)) {
        descriptor_disown(spare->number);
        dup3(spare->copy.number, spare->number, spare->flags & FD_CLOEXEC ? O_CLOEXEC : 0);
    }
    kept_file_close(&spare->copy);
}

static void close_all(struct context *context) {
    for (void *spare; locked_pop(&descriptors_of(context)->spares, &spare); free(spare))
        put_back(context, spare);
    for (int number = 0; (number = descriptor_next_own(context, number)) >= 0;) {
        descriptor_disown(number);
        descriptors_forget(number);
        close(number);
    }
}

const struct resource descriptor_resource = {RESOURCE_STATE(struct descriptors),
                                             .is_contained = true, .undo = close_all};
