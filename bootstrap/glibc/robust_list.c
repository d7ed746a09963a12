/* Walks a robust list as the kernel does at a thread's end. The links lie in a context's memory,
 * which may be damaged or gone, so they are read with copy_checked. */
#include "robust_list.h"

#include "arch/calls.h"
#include "arch/system_calls.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>

void *robust_list_of_thread(void) {
    void *list = NULL;
    SYSTEM_CALL(SYS_get_robust_list, 0, &list, &(size_t){0});
    return list;
}

/* The second copy writes a byte of the mutex onto itself, which shows whether it is writable. */
static void mark_owner_dead(uintptr_t word_at) {
    unsigned word = 0;
    if (!copy_checked(&word, (void *)word_at, sizeof word) ||
        !copy_checked((void *)(word_at + 4), (void *)(word_at + 4), 1))
        return;
    atomic_uint *lock = (atomic_uint *)word_at;
    while (!atomic_compare_exchange_weak(lock, &word, (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED)) {
    }
    SYSTEM_CALL(SYS_futex, lock, FUTEX_WAKE, 1);
}

/* The lowest bit of a link marks a priority-inheriting mutex. glibc keeps a backward link in the
 * word before each forward one. A list that leads into unmapped memory is cut there. */
void robust_list_abandon(void *list, bool (*matches)(void *user, uintptr_t mutex), void *user) {
    struct robust_list_head *head = list;
    uintptr_t *link = list;
    for (unsigned left = ROBUST_LIST_LIMIT; head && left && *link != (uintptr_t)head; left--) {
        uintptr_t entry = *link & ~(uintptr_t)1;
        uintptr_t next = (uintptr_t)head;
        bool is_readable = copy_checked(&next, (void *)entry, sizeof next);
        if (is_readable && !matches(user, entry)) {
            link = (uintptr_t *)entry;
            continue;
        }
        *link = is_readable ? next : (uintptr_t)head;
        copy_checked((uintptr_t *)(*link & ~(uintptr_t)1) - 1, &link, sizeof link);
        mark_owner_dead(entry + (uintptr_t)head->futex_offset);
    }
    if (head && matches(user, (uintptr_t)head->list_op_pending))
        head->list_op_pending = NULL;
}
