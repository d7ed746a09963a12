/* Passing on a call of any signature, with work before and after it. Guarded pointers are built on
 * this.
 *
 * The size of the call's arguments on the stack is not known, so berth can put no frame between the
 * caller and the target. The return address and the registers wait in a record instead, and the
 * target is called at the caller's depth, or on a copy of the caller's frame. */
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

/* What `begin` chooses to call. */
struct any_target {
    void *function; /* NULL to go straight to `end` */
    bool is_plain;  /* the function returns straight to the caller, without `end` */
};

/* A stub leads to an object that begins with this struct. */
struct any_callee {
    void (*entry)(void); /* pass_any_call */
    /* Makes a record for a thread that has no next_any_call. If it gives NULL, the call returns 0
     * at once. */
    struct any_call *(*make_record)(void);
    struct any_target (*begin)(struct any_call *call);
    /* `jumped` is 0 after a return, or the value of a jump to the record's sigjmp_buf. */
    void (*end)(struct any_call *call, int jumped);
    unsigned char vector_width; /* 0 if only the usual convention's vector registers are passed */
};

struct any_call {
    uintptr_t return_address;
    uintptr_t borrowed; /* the caller's value of the register that points at this record */
    void *stack;        /* the target's frames lie below it */
    struct any_callee *callee;
    void *jump_stack; /* the `stack` for which the sigjmp_buf is set; NULL in a new record */
    /* `begin` may set these to run the target on another stack, to which `copied` bytes of the
     * caller's stack are copied. */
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

/* The record for the thread's next call. `begin` and `end` must keep it up to date. */
extern THREAD_LOCAL struct any_call *next_any_call;

/* Which vector registers the processor has: see call_registers.h. */
extern unsigned char vector_width;
/* Sets vector_width, which pass_any_call and call_keeping_all_vectors need. */
void vectors_measure(void);

/* What the stubs jump to. An exception that reaches its frame finds no handler. */
void pass_any_call(void);
/* Fills a page with stubs. Each stub reads the address of its any_callee from its own offset in the
 * next page. */
void any_call_write_stubs(unsigned char *page);

#endif
