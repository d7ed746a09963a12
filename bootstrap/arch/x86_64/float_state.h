/* Saving and restoring a thread's rounding mode and other floating-point controls. A program that
 * was built with -ffast-math changes them as it starts. fegetenv is not used, since it would bring
 * in libm. */
#ifndef BERTH_FLOAT_STATE_H
#define BERTH_FLOAT_STATE_H

#include <fpu_control.h>
#include <stdbool.h>
#include <xmmintrin.h>

struct float_state {
    unsigned sse;
    fpu_control_t x87;
};

#define FLOAT_STATE_INITIAL ((struct float_state){_MM_MASK_MASK, _FPU_DEFAULT})

/* It stores straight to memory, so that no later instruction waits for these slow ones. */
static inline void float_state_save(struct float_state *state) {
    __asm__ volatile("stmxcsr %0\nfnstcw %1" : "=m"(state->sse), "=m"(state->x87));
}

static inline struct float_state float_state_current(void) {
    struct float_state state;
    float_state_save(&state);
    return state;
}

/* Setting the registers is slow and seldom needed, so they are compared first. */
static inline void float_state_restore(struct float_state state) {
    struct float_state current = float_state_current();
    if (current.sse != state.sse)
        _mm_setcsr(state.sse);
    if (current.x87 != state.x87)
        _FPU_SETCW(state.x87);
}

/* Whether two states round and trap alike, whatever exceptions each has seen. */
static inline bool float_controls_agree(struct float_state a, struct float_state b) {
    return !((a.sse ^ b.sse) & ~(unsigned)_MM_EXCEPT_MASK) && a.x87 == b.x87;
}

/* Sets the controls, and keeps SSE's record of exceptions. The x87's record is cleared, since an
 * old exception there would trap as soon as it is unmasked. */
static inline void float_controls_set(struct float_state state) {
    _mm_setcsr((state.sse & ~(unsigned)_MM_EXCEPT_MASK) | (_mm_getcsr() & _MM_EXCEPT_MASK));
    __asm__ volatile("fnclex");
    _FPU_SETCW(state.x87);
}

#endif
