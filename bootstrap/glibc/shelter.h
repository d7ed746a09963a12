/* Doing berth's own work safely on any thread. A **sheltered** call has enough stack, however small
 * the thread's own is, and cannot be cancelled. */
#ifndef BERTH_GLIBC_SHELTER_H
#define BERTH_GLIBC_SHELTER_H

#include "berth.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct stack_bounds {
    uintptr_t low;
    uintptr_t high;
};

/* Records that the calling thread is moving to another stack, and gives the previous bounds. */
struct stack_bounds stack_bounds_exchange(struct stack_bounds next);
/* The bounds of the thread's stack. They are empty until stack_room has found them, or
 * stack_bounds_exchange has set them. */
struct stack_bounds stack_bounds_current(void);

/* The bytes of stack that the calling thread has left; 0 on a stack whose bounds are not
 * recorded. */
size_t stack_room(void);

/* Calls function(argument) with cancellation off, and on a larger stack if need be. */
berth_status call_sheltered(berth_status (*function)(void *), void *argument);
/* Whether the calling thread is in such a call. */
bool is_sheltered(void);
/* Whether an address lies on the calling thread's stack. */
bool is_on_own_stack(const void *address);

/* Turns cancellation off, and gives the state to restore. */
static inline int cancellation_off(void) {
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void cancellation_restore(int state) {
    pthread_setcancelstate(state, &state);
}

#endif
