/* Leaving libc's functions by a jump from a crash or a stop, so that they never release what they
 * hold. All of this reads glibc's own records. */
#ifndef BERTH_GLIBC_ABANDONING_H
#define BERTH_GLIBC_ABANDONING_H

#include "berth.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* How often the calling thread has locked stdin, stdout and stderr. */
struct stream_locks {
    int depths[3];
};

/* Finds what the others need. False if this glibc is not as expected. */
bool abandoning_prepare(void);
void stream_locks_note(struct stream_locks *now);

/* Releases the streams that the calling thread has locked, down to those depths, and their list. */
void abandon_streams(struct stream_locks before);
/* Whether the address is in a wait for one of libc's own locks, during which it may hold another.
 */
bool is_waiting_for_libc(uintptr_t function);

/* Calls a function that takes a lock which a jump cannot release, so that neither a stack overflow
 * nor a stop comes in the middle of it. */
void run_to_the_end(berth_status (*function)(void *), void *argument);

/* These have a bad pointer fault at once, and not later with something held that a jump cannot
 * release. */
static inline void probe_read(const void *pointer) {
    (void)*(const volatile char *)pointer;
}

static inline void probe_write(void *pointer) {
    *(volatile char *)pointer = *(volatile char *)pointer;
}

static inline void probe_text(const char *text) {
    probe_read(text + strlen(text));
}

#endif
