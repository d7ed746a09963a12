/* Cleaning up after a crash or a stop has jumped out of libc's functions, which then never release
 * their locks. For the locks that cannot be released from outside, it offers ways to keep such a
 * jump from happening while they are held. */
#ifndef BERTH_GLIBC_ABANDONING_H
#define BERTH_GLIBC_ABANDONING_H

#include "berth.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* How deeply the calling thread has locked stdin, stdout and stderr. */
struct stream_locks {
    int depths[3];
};

/* Finds the parts of libc that the functions below need. False if this glibc is not as expected. */
bool abandoning_prepare(void);
void stream_locks_note(struct stream_locks *now);

/* Releases the calling thread's locks on streams, and on libc's list of streams. The standard
 * streams stay locked to the depths in `before`. */
void abandon_streams(struct stream_locks before);
/* Whether `function` is the one in which libc waits for its internal locks. A thread that waits
 * there may hold another such lock. */
bool is_waiting_for_libc(uintptr_t function);

/* Calls a function that takes a lock which a jump cannot release, so that neither a stack overflow
 * nor a stop comes in the middle of it. */
void call_with_stack_reserve(berth_status (*function)(void *), void *argument);

/* These touch the memory behind a pointer. A bad pointer then faults at once, and not later with a
 * lock held that a jump cannot release. */
static inline void probe_read(const void *pointer) {
    (void)*(const volatile char *)pointer;
}

static inline void probe_write(void *pointer) {
    *(volatile char *)pointer = *(volatile char *)pointer;
}

static inline void probe_text(const char *text) {
    probe_read(text + strlen(text));
}

/* In a forked child: frees the lock of a stream of any copy of libc, if another thread has it. */
void stream_break_lock(const FILE *stream);

#endif
