/* Passing on a call of any signature, with work before and after it.
 *
 * The size of its arguments on the stack is not known. So the return address and the registers wait
 * in a record, and the target is called from the same depth, or on a copy of the caller's frame.
 */
#ifndef BERTH_ANY_CALL_H
#define BERTH_ANY_CALL_H

#include "any_call_layout.h"
#include "base/macros.h"
#include "call_registers.h"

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
    unsigned char vector_width; /* 0 if it is passed only what the usual convention has */
};

struct any_call {
    uintptr_t return_address;
    uintptr_t borrowed; /* the caller's value of the register that points at this record */
    void *stack;        /* the target's frames lie below it */
    struct any_callee *callee;
    void *jump_stack; /* the `stack` for which the sigjmp_buf is set; NULL in a new record */
    /* `begin` may have the target run on another stack, with so many bytes of this one copied. */
    void *target_stack;
    size_t copied;
    struct call_registers registers;
    /* A sigjmp_buf must follow. It is set before `begin`, without the signal mask. */
};

_Static_assert(offsetof(struct any_callee, end) == ANY_CALLEE_END &&
                   offsetof(struct any_callee, vector_width) == ANY_CALLEE_VECTOR_WIDTH &&
                   offsetof(struct any_call, copied) == ANY_CALL_COPIED &&
                   offsetof(struct any_call, registers) == ANY_CALL_REGISTERS &&
                   sizeof(struct any_call) == ANY_CALL_JUMP,
               "the assembler has these offsets");

/* The record for the thread's next call. `begin` and `end` keep it up. */
extern THREAD_LOCAL struct any_call *next_any_call;

/* Which vector registers the processor has: see call_registers.h. */
extern unsigned char vector_width;
/* Sets that, for pass_any_call and call_keeping_all_vectors. */
void vectors_measure(void);

/* What the stubs jump to. An exception that reaches its frame finds no handler. */
void pass_any_call(void);
/* Fills a page with stubs. The page after it has, at the same offset as
 * each, the address of its any_callee. */
void any_call_write_stubs(unsigned char *page);

#endif
