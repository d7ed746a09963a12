/* Passing on a call of any signature, with work before and after it.
 *
 * The size of its arguments on the stack is not known. So the return address and the registers wait
 * in a record, and the target is called from the same depth, or on a copy of the caller's frame.
 */
#ifndef BERTH_ANY_CALL_H
#define BERTH_ANY_CALL_H

#include "any_call_layout.h"
#include "base/macros.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct any_call;

struct any_target {
    void *function; /* or NULL */
    bool is_plain;  /* it returns straight to the caller, and `end` is left out */
};

/* What a stub stands for begins with this. */
struct any_callee {
    void (*entry)(void); /* pass_any_call */
    /* For a thread that has no next_any_call. NULL makes the call give 0 at once. */
    struct any_call *(*make_record)(void);
    struct any_target (*begin)(struct any_call *call);
    /* `jumped` is what a jump has passed to `jump`, or else 0. */
    void (*end)(struct any_call *call, int jumped);
    unsigned char vector_width; /* the widest that it may be passed; 0 for no more than 16 bytes */
};

struct any_call {
    uintptr_t return_address;
    uintptr_t rbx;
    void *stack; /* the target's frames lie below it */
    struct any_callee *callee;
    void *jump_stack;       /* the `stack` for which the sigjmp_buf is set; NULL in a new record */
    uintptr_t preserved[5]; /* the other registers that a jump must bring back */
    uintptr_t integers[7];  /* the arguments; the result replaces the second and third */
    uintptr_t width;        /* of each of the vectors, in bytes: 16 unless more are in use */
    /* `begin` may have the target run on another stack, with so many bytes of this one copied. */
    void *target_stack;
    size_t copied;
    _Alignas(16) unsigned char vectors[8 * 64];
    /* A sigjmp_buf must follow. It is set before `begin`, without the signal mask. */
};

_Static_assert(offsetof(struct any_callee, end) == ANY_CALLEE_END &&
                   offsetof(struct any_callee, vector_width) == ANY_CALLEE_VECTOR_WIDTH &&
                   offsetof(struct any_call, integers) == ANY_CALL_INTEGERS &&
                   offsetof(struct any_call, width) == ANY_CALL_WIDTH &&
                   offsetof(struct any_call, copied) == ANY_CALL_COPIED &&
                   offsetof(struct any_call, vectors) == ANY_CALL_VECTORS &&
                   sizeof(struct any_call) == ANY_CALL_JUMP,
               "trampolines.S has these offsets");

/* The record for the thread's next call. `begin` and `end` keep it up. */
extern THREAD_LOCAL struct any_call *next_any_call;

/* The widest vector register, in bytes. */
extern unsigned char vector_width;
/* Sets that, for pass_any_call and call_keeping_all_vectors. */
void vectors_measure(void);

/* What the stubs jump to. An exception that reaches its frame finds no handler. */
void pass_any_call(void);
/* Fills a page with stubs. The page after it has, at the same offset as
 * each, the address of its any_callee. */
void any_call_write_stubs(unsigned char *page);

/* A function that returns its result in memory is given the address, and must give it back. */
static inline void any_call_clear_result(struct any_call *call, bool is_in_memory) {
    call->integers[1] = is_in_memory ? call->integers[0] : 0;
    call->integers[2] = 0;
    call->width = 16;
    __builtin_memset(call->vectors, 0, 2 * call->width);
}

/* What the caller had in its frame pointer. */
static inline uintptr_t any_call_frame_pointer(const struct any_call *call) {
    return call->preserved[0];
}

#endif
