/* Releases stdio's locks by reading glibc's own records. It relies on the layout of _IO_lock_t, on
 * the lock of the list of streams lying in libc's zeroed data, and on the export
 * __lll_lock_wait_private. If one of these is not found, containment is refused. */
#include "abandoning.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "libraries.h"
#include "link_maps.h"
#include "machine.h"
#include "shelter.h"
#include "streams.h"
#include "thread_record.h"

#include <gnu/lib-names.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc's _IO_lock_t. */
struct recursive_lock {
    int word;
    int depth;
    void *owner;
};

static struct {
    struct recursive_lock *list_lock;
    void *lock_wait;
    FILE *standard[3];
    void *const volatile *owners[3]; /* the `owner` fields of the standard streams' locks */
} known;

static bool is_mine(const struct recursive_lock *lock) {
    return lock && lock->owner == current_thread();
}

void stream_break_lock(const FILE *stream) {
    struct recursive_lock *lock = stream->_lock;
    if (lock && lock->word && !is_mine(lock))
        *lock = (struct recursive_lock){0};
}

static int depth_of(const FILE *stream) {
    const struct recursive_lock *lock = stream->_lock;
    return is_mine(lock) ? lock->depth + 1 : 0;
}

static OUT_OF_LINE void count_depths(struct stream_locks *now) {
    for (size_t i = 0; i < COUNT(known.standard); i++)
        now->depths[i] = depth_of(known.standard[i]);
}

void stream_locks_note(struct stream_locks *now) {
    *now = (struct stream_locks){{0}};
    if (RARELY((uintptr_t)*known.owners[0] | (uintptr_t)*known.owners[1] |
               (uintptr_t)*known.owners[2]))
        count_depths(now);
}

struct search {
    struct recursive_lock *locks[32];
    size_t count;
};

/* Collects the places in libc's zeroed data that look like a lock which this thread owns. */
static int list_own_locks(struct dl_phdr_info *module, size_t size, void *argument) {
    struct search *search = argument;
    (void)size;
    if (strcmp(basename(module->dlpi_name), LIBC_SO) != 0)
        return 0;
    for (const Elf64_Phdr *load = module->dlpi_phdr; load < module->dlpi_phdr + module->dlpi_phnum;
         load++) {
        uintptr_t start = module->dlpi_addr + load->p_vaddr;
        for (uintptr_t at = (start + load->p_filesz) & ~7UL;
             load->p_type == PT_LOAD && (load->p_flags & PF_W) &&
             at + sizeof(struct recursive_lock) <= start + load->p_memsz;
             at += 8)
            if (is_mine((struct recursive_lock *)at) && search->count < COUNT(search->locks))
                search->locks[search->count++] = (struct recursive_lock *)at;
    }
    return 1;
}

/* libc does not export the lock of its list of streams. It is the one lock that this thread owns
 * while it has the list locked, and did not own before. A fork takes that lock too, so forks are
 * held off before it is taken: the search would otherwise wait for one that waits for the search.
 */
static void find_list_lock(void) {
    struct search before = {0};
    struct search during = {0};
    link_maps_iterate(list_own_locks, &before);
    forks_hold_off();
    streams_lock_list();
    link_maps_iterate(list_own_locks, &during);
    streams_unlock_list();
    forks_allow();
    struct list earlier = {(void **)before.locks, before.count};
    for (size_t i = 0; during.count == before.count + 1 && i < during.count; i++)
        if (!list_has(&earlier, during.locks[i]))
            known.list_lock = during.locks[i];
}

static void find_all(void) {
    find_list_lock();
    known.lock_wait = quiet_lookup(libc_handle(), "__lll_lock_wait_private", NULL);
    known.standard[0] = quiet_lookup(libc_handle(), "_IO_2_1_stdin_", NULL);
    known.standard[1] = quiet_lookup(libc_handle(), "_IO_2_1_stdout_", NULL);
    known.standard[2] = quiet_lookup(libc_handle(), "_IO_2_1_stderr_", NULL);
    for (size_t i = 0; i < COUNT(known.standard) && known.standard[i]; i++)
        known.owners[i] = &((struct recursive_lock *)known.standard[i]->_lock)->owner;
}

bool abandoning_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_all);
    return known.list_lock && thread_record_prepare() && known.lock_wait && known.owners[2];
}

static bool release_stream(FILE *stream, void *before) {
    int kept = 0;
    for (size_t i = 0; i < COUNT(known.standard); i++)
        kept = stream == known.standard[i] ? ((struct stream_locks *)before)->depths[i] : kept;
    while (depth_of(stream) > kept)
        funlockfile(stream);
    return false;
}

/* The list's lock is tried for only about 20 ms. A thread in fflush(NULL) may have it, and be
 * waiting for a stream that this thread holds. That thread changes nothing meanwhile, so the list
 * is then read without the lock. */
void abandon_streams(struct stream_locks before) {
    enum {
        PAUSES = 200,
        PAUSE_NS = 100000
    };
    for (size_t i = 0; i < COUNT(known.standard); i++)
        release_stream(known.standard[i], &before);
    while (is_mine(known.list_lock))
        streams_unlock_list();
    for (unsigned i = 0; i < PAUSES; i++, pause_ns(PAUSE_NS))
        if (__atomic_compare_exchange_n(&known.list_lock->word, &(int){0}, 1, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            streams_find_unlocked(release_stream, &before);
            if (__atomic_exchange_n(&known.list_lock->word, 0, __ATOMIC_RELEASE) > 1)
                syscall(SYS_futex, &known.list_lock->word, FUTEX_WAKE_PRIVATE, 1);
            return;
        }
    streams_find_unlocked(release_stream, &before);
}

bool is_waiting_for_libc(uintptr_t function) {
    return function == (uintptr_t)known.lock_wait;
}

/* call_sheltered is used only if the stack is running out, since a crash in a sheltered call ends
 * the process. */
void call_with_stack_reserve(berth_status (*function)(void *), void *argument) {
    enum {
        ENOUGH = 64 << 10
    };
    probe_stack();
    size_t room = stack_room();
    int state = cancellation_off();
    if (room && room < ENOUGH)
        call_sheltered(function, argument);
    else
        function(argument);
    cancellation_restore(state);
}
