/* Doing berth's own work on any thread, however small its stack, and whoever cancels it. */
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

/* Tells these functions that the calling thread goes on on another stack. Gives the last one. */
struct stack_bounds stack_bounds_exchange(struct stack_bounds next);
/* Empty until stack_room has been called. */
struct stack_bounds stack_bounds_current(void);

/* The bytes of stack that the calling thread has left; 0 on a stack that it did not start with. */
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
