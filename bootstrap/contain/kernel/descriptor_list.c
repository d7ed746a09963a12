/* Answers getdents64 on /proc/self/fd with entries made from the context's view. The place in the
 * list is kept as the real descriptor's position, so that rewinddir and seekdir work. */
#include "descriptor_list.h"

#include "arch/calls.h"
#include "descriptors.h"
#include "ledger.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The folder's position counts `.` and `..`, and then the numbers, as the kernel's does. */
enum {
    DOTS = 2
};

/* A linux_dirent64 with room for any number. */
struct entry {
    uint64_t inode;
    int64_t next;
    uint16_t size;
    uint8_t type;
    char name[13];
};

/* `number` is negative for `.` and `..`. */
static bool is_listed(const struct context *context, int number) {
    if (number > STDERR_FILENO)
        return descriptor_is_known(context, number);
    return number < 0 || descriptor_flags(context, number) >= 0;
}

static struct entry entry_at(long position) {
    struct entry entry = {(uint64_t)position + 1, position + 1, sizeof entry, DT_DIR, ".."};
    entry.name[1] = position ? '.' : '\0';
    if (position >= DOTS) {
        entry.type = DT_LNK;
        snprintf(entry.name, sizeof entry.name, "%d", (int)position - DOTS);
    }
    return entry;
}

static long list_descriptors(const struct call *call) {
    long end = DOTS + STDERR_FILENO + 1 + descriptors_end(call->context);
    long position = SYSTEM_CALL(SYS_lseek, call->a[0], 0, SEEK_CUR);
    long used = 0;
    if (position < 0)
        return position;
    for (; position < end; position++) {
        if (!is_listed(call->context, (int)position - DOTS))
            continue;
        struct entry entry = entry_at(position);
        if ((size_t)used + sizeof entry > (unsigned)call->a[2])
            break;
        if (!copy_checked((char *)call->a[1] + used, &entry, sizeof entry))
            return -EFAULT;
        used += (long)sizeof entry;
    }
    SYSTEM_CALL(SYS_lseek, call->a[0], position, SEEK_SET);
    return used || position >= end ? used : -EINVAL;
}

void descriptor_list_note(struct context *context, int number) {
    const struct record *record = record_at(descriptor_real(context, number));
    if (record)
        descriptors_of(context)->list_identity = record->identity;
}

long descriptor_list_getdents(struct call *call) {
    int real = (int)call->a[0];
    const struct record *record = record_at(real);
    if (record && record->identity == descriptors_of(call->context)->list_identity &&
        record_of_own(call->context, real))
        return list_descriptors(call);
    return call_waiting(call);
}
