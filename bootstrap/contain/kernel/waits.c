/* Follows poll, select, epoll_pwait and their kin. A call's signal mask becomes the context's for
 * the length of the wait. If the context has a view, the kernel gets a copy of the array or the
 * sets with real numbers, and the results are copied back. */
#include "waits.h"

#include "call.h"
#include "descriptors.h"
#include "ledger.h"
#include "memory_calls.h"
#include "table.h"

#include <alloca.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>

enum {
    MOST_ON_STACK = 8 << 10, /* bytes */
    WORD_BITS = 64
};

/* The argument at `position` points at a mask, or at a pointer to one; or it is NULL. */
static long wait_masked(struct call *call, size_t position, bool is_indirect) {
    uintptr_t address = call->a[position];
    uint64_t mask = 0;
    if (address && is_indirect && !guest_read(&address, address, sizeof address))
        return -EFAULT;
    if (!address)
        return call_waiting(call);
    return guest_read(&mask, address, sizeof mask) ? call_with_mask(call, position, mask) : -EFAULT;
}

/* Makes a call whose descriptors need no more translation. Of those that reach the last line, only
 * epoll's have a descriptor in the first argument, and only they have a mask. */
static long wait_as_it_is(struct call *call) {
    switch (call->number) {
    case SYS_ppoll:
        return wait_masked(call, 3, false);
    case SYS_pselect6:
    case SYS_io_pgetevents:
        return wait_masked(call, 5, true);
    case SYS_io_uring_enter:
        return call->a[5] == sizeof(uint64_t) ? wait_masked(call, 4, false) : call_waiting(call);
    }
    return row_of(call->number)->descriptors == A0 ? wait_masked(call, 4, false)
                                                   : call_waiting(call);
}

/* `room` has space for a copy of the array. A number that is closed in the view becomes INT_MAX,
 * for which the kernel reports POLLNVAL. It would pass over a negative one. */
static long poll_real(struct call *call, void *room) {
    struct pollfd *copy = room;
    struct pollfd *array = (struct pollfd *)call->a[0];
    size_t count = (unsigned)call->a[1];
    if (!guest_read(copy, call->a[0], count * sizeof *copy))
        return -EFAULT;
    for (size_t i = 0; i < count; i++)
        if (copy[i].fd >= 0 && (copy[i].fd = descriptor_real(call->context, copy[i].fd)) < 0)
            copy[i].fd = INT_MAX;
    call->a[0] = (uintptr_t)copy;
    long result = wait_as_it_is(call);
    for (size_t i = 0; i < count && (result >= 0 || result == -EINTR); i++)
        result = guest_give((uintptr_t)&array[i].revents, &copy[i].revents, sizeof(short), result);
    return result;
}

static bool has_bit(const uint64_t *set, int number) {
    return set[number / WORD_BITS] >> number % WORD_BITS & 1;
}

static void set_bit(uint64_t *set, int number) {
    set[number / WORD_BITS] |= (uint64_t)1 << number % WORD_BITS;
}

static size_t words_for(int count) {
    return ((size_t)count + WORD_BITS - 1) / WORD_BITS;
}

/* The count for the real sets. The descriptor behind an alias may lie past the context's count. */
static int select_end(const struct call *call) {
    int end = descriptors_end(call->context);
    return (int)call->a[0] > end ? (int)call->a[0] : end;
}

/* `room` has zeroed space for six sets: the context's three, and the real ones. */
static long select_real(struct call *call, void *room) {
    struct call real = *call;
    int count = (int)call->a[0];
    int end = (int)(real.a[0] = (uintptr_t)select_end(call));
    size_t words = words_for(end);
    for (size_t i = 1; i <= 3; i++) {
        uint64_t *set = (uint64_t *)room + (2 * i - 2) * words;
        real.a[i] = (uintptr_t)(set + words);
        if (call->a[i] && !guest_read(set, call->a[i], words_for(count) * sizeof *set))
            return -EFAULT;
        for (int number = 0; number < count; number++) {
            int each = has_bit(set, number) ? descriptor_real(call->context, number) : end;
            if (each < 0)
                return -EBADF;
            if (each < end)
                set_bit(set + words, each);
        }
    }
    long result = wait_as_it_is(&real);
    for (size_t i = 1; i <= 3 && result >= 0; i++) {
        uint64_t *set = (uint64_t *)room + (2 * i - 2) * words;
        for (int number = 0; number < (int)(words_for(count) * WORD_BITS); number++) {
            int each = number < count && has_bit(set, number)
                           ? descriptor_real(call->context, number)
                           : -1;
            if (each < 0 || each >= end || !has_bit(set + words, each))
                set[number / WORD_BITS] &= ~((uint64_t)1 << number % WORD_BITS);
        }
        result = guest_give(call->a[i], set, words_for(count) * sizeof *set, result);
    }
    return result;
}

/* Calls `wait` with `size` zeroed bytes. The thread may never come back from the wait to free them.
 * So they lie on the stack, or in a mapping of the context's, which goes with the context. */
static long with_room(struct call *call, size_t size, long (*wait)(struct call *, void *)) {
    if (size <= MOST_ON_STACK)
        return wait(call, memset(alloca(size + 1), 0, size));
    struct call mapping = {
        SYS_mmap, {0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS}, call->context};
    long room = memory_call(&mapping);
    if (is_failure(room))
        return -ENOMEM;
    long result = wait(call, (void *)room);
    memory_call(&(struct call){SYS_munmap, {(uintptr_t)room, size}, call->context});
    return result;
}

long wait_call(struct call *call) {
    const struct row *row = row_of(call->number);
    if (!descriptors_have_view(call->context) || row->descriptors == A0 ||
        call->number == SYS_io_pgetevents)
        return wait_as_it_is(call);
    if (call->number == SYS_ppoll || row->descriptors == IN_MEMORY)
        return (unsigned)call->a[1] > TRACKED
                   ? -EINVAL
                   : with_room(call, (unsigned)call->a[1] * sizeof(struct pollfd), poll_real);
    if ((int)call->a[0] < 0)
        return -EINVAL;
    /* The kernel reads the sets only as far as its table of descriptors goes, so a caller may give
     * a count that is larger than its sets. */
    if ((int)call->a[0] > FD_SETSIZE && (int)call->a[0] > descriptors_end(call->context))
        call->a[0] =
            (uintptr_t)(descriptors_end(call->context) > FD_SETSIZE ? descriptors_end(call->context)
                                                                    : FD_SETSIZE);
    return with_room(call, 6 * words_for(select_end(call)) * sizeof(uint64_t), select_real);
}
