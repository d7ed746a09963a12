/* glibc has no quick call to read either word, and its struct pthread is private. So this changes
 * each word through a call of glibc's, and looks for the change in the thread's record. If a word
 * is not found, containment is refused. */
#include "thread_record.h"

#include "base/macros.h"
#include "libraries.h"
#include "machine.h"
#include "shelter.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    SEARCHED = 1536 /* bytes; the record has over 2,000 */
};

static struct {
    ptrdiff_t cleanups;
    ptrdiff_t cancellation;
    int is_off; /* this and `is_at_once` are bits of the cancellation word */
    int is_at_once;
} layout;

static void **cleanups(void) {
    return (void **)(void *)((char *)current_thread() + layout.cleanups);
}

static atomic_int *cancellation(void) {
    return (atomic_int *)(void *)((char *)current_thread() + layout.cancellation);
}

static void find_cleanups(void) {
    typedef void push_function(struct _pthread_cleanup_buffer *, void (*)(void *), void *);
    typedef void pop_function(struct _pthread_cleanup_buffer *, int);
    void *push = quiet_lookup(libc_handle(), "_pthread_cleanup_push", NULL);
    void *pop = quiet_lookup(libc_handle(), "_pthread_cleanup_pop", NULL);
    void *const *words = current_thread();
    struct _pthread_cleanup_buffer mark;
    if (!push || !pop)
        return;
    ((push_function *)as_function(push))(&mark, NULL, NULL);
    for (size_t i = 0; i < SEARCHED / sizeof *words; i++)
        if (words[i] == &mark)
            layout.cleanups = (ptrdiff_t)(i * sizeof *words);
    ((pop_function *)as_function(pop))(&mark, 0);
}

static bool has_two_bits(int word) {
    unsigned rest = (unsigned)word & ((unsigned)word - 1);
    return rest && !(rest & (rest - 1));
}

/* The word is the one that loses two bits when cancellation goes from off and asynchronous to on
 * and deferred. Cancellation is on only while the type is deferred, so the thread cannot end
 * here. */
static void find_cancellation(void) {
    int before[SEARCHED / sizeof(int)];
    const volatile int *words = current_thread();
    int state = cancellation_off();
    int type = 0;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
    for (size_t i = 0; i < COUNT(before); i++)
        before[i] = words[i];
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, NULL);
    cancellation_restore(PTHREAD_CANCEL_ENABLE);
    for (size_t i = 0; i < COUNT(before); i++)
        if (has_two_bits(before[i] & ~words[i]) && !(words[i] & ~before[i]))
            layout.cancellation = (ptrdiff_t)(i * sizeof *words);
    int neither = *cancellation();
    cancellation_off();
    layout.is_off = *cancellation() ^ neither;
    layout.is_at_once = before[(size_t)layout.cancellation / sizeof *words] ^ *cancellation();
    pthread_setcanceltype(type, NULL);
    cancellation_restore(state);
}

static void find_layout(void) {
    find_cleanups();
    find_cancellation();
}

bool thread_record_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_layout);
    return layout.cleanups && layout.cancellation && layout.is_off && layout.is_at_once;
}

struct thread_record thread_record_read(void) {
    return (struct thread_record){*cleanups(),
                                  atomic_load_explicit(cancellation(), memory_order_relaxed)};
}

void thread_record_restore(struct thread_record earlier) {
    int settings = layout.is_off | layout.is_at_once;
    *cleanups() = earlier.cleanups;
    *cancellation() ^= (*cancellation() ^ earlier.cancellation) & settings;
}

void thread_record_revive(struct thread_record earlier) {
    *cleanups() = earlier.cleanups;
    *cancellation() = earlier.cancellation;
}

int thread_cancellation_lift(void) {
    return atomic_exchange(cancellation(), 0);
}

void thread_cancellation_return(int lifted) {
    *cancellation() |= lifted;
}

bool thread_cancellation_is_async(void) {
    return atomic_load_explicit(cancellation(), memory_order_relaxed) & layout.is_at_once;
}
