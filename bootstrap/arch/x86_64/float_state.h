/* The rounding mode and the other floating-point controls of a thread. A program that was built
 * with -ffast-math changes them as it starts. fegetenv would bring in libm. */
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

/* Straight to memory, so that nothing waits for these slow instructions. */
static inline void float_state_save(struct float_state *state) {
    __asm__ volatile("stmxcsr %0\nfnstcw %1" : "=m"(state->sse), "=m"(state->x87));
}

static inline struct float_state float_state_current(void) {
    struct float_state state;
    float_state_save(&state);
    return state;
}

/* Setting them is slow, and seldom needed. */
static inline void float_state_restore(struct float_state state) {
    struct float_state current = float_state_current();
    if (current.sse != state.sse)
        _mm_setcsr(state.sse);
    if (current.x87 != state.x87)
        _FPU_SETCW(state.x87);
}

/* Whether they round and trap alike, whatever exceptions each has seen. */
static inline bool float_controls_agree(struct float_state a, struct float_state b) {
    return !((a.sse ^ b.sse) & ~(unsigned)_MM_EXCEPT_MASK) && a.x87 == b.x87;
}

/* Sets the controls alone. An old exception of the x87 would trap as soon as it is unmasked. */
static inline void float_controls_set(struct float_state state) {
    _mm_setcsr((state.sse & ~(unsigned)_MM_EXCEPT_MASK) | (_mm_getcsr() & _MM_EXCEPT_MASK));
    __asm__ volatile("fnclex");
    _FPU_SETCW(state.x87);
}

#endif
