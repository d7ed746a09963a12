/* The rounding mode and the other floating-point controls of a thread. A program that was built
 * with -ffast-math changes them as it starts. fegetenv would bring in libm. */
#ifndef BERTH_FLOAT_STATE_H
#define BERTH_FLOAT_STATE_H

#include <fpu_control.h>
#include <xmmintrin.h>

struct float_state {
    unsigned sse;
    fpu_control_t x87;
};

#define FLOAT_STATE_INITIAL ((struct float_state){_MM_MASK_MASK, _FPU_DEFAULT})

/* Gives the state that was in force. */
static inline struct float_state float_state_exchange(struct float_state next) {
    struct float_state previous = {_mm_getcsr()};
    _FPU_GETCW(previous.x87);
    _mm_setcsr(next.sse);
    _FPU_SETCW(next.x87);
    return previous;
}

#endif
