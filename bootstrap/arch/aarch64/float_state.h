/* Saving and restoring a thread's rounding mode and other floating-point controls. A program that
 * was built with -ffast-math changes them as it starts. fegetenv is not used, since it would bring
 * in libm. */
#ifndef BERTH_FLOAT_STATE_H
#define BERTH_FLOAT_STATE_H

#include <stdbool.h>
#include <stdint.h>

struct float_state {
    uint64_t controls;
    uint64_t exceptions;
};

#define FLOAT_STATE_INITIAL ((struct float_state){0, 0})

static inline void float_state_save(struct float_state *state) {
    __asm__ volatile("mrs %0, fpcr\nmrs %1, fpsr" : "=r"(state->controls), "=r"(state->exceptions));
}

static inline struct float_state float_state_current(void) {
    struct float_state state;
    float_state_save(&state);
    return state;
}

/* Whether two states round and trap alike, whatever exceptions each has seen. */
static inline bool float_controls_agree(struct float_state a, struct float_state b) {
    return a.controls == b.controls;
}

static inline void float_controls_set(struct float_state state) {
    __asm__ volatile("msr fpcr, %0" : : "r"(state.controls));
}

/* Setting the controls is slow, and seldom needed. */
static inline void float_state_restore(struct float_state state) {
    if (!float_controls_agree(float_state_current(), state))
        float_controls_set(state);
    __asm__ volatile("msr fpsr, %0" : : "r"(state.exceptions));
}

#endif
