/* The way from a diverted system call into berth and back, as arch/system_calls.h describes it.
 * This file also has copy_checked, call_on_brief_thread and the jump into a moved signal frame. */
#include "functions.inc"

#define GATE_PASSES 8
#define GATE_FUNCTION 16
#define CODE_COLUMN 96 /* see unwind_rules.c */

/* These follow the trampoline that site_divert writes: the bytes that it pushes, and the distance
 * from the gate's return address to the trampoline's last jump. */
#define PUSHED 32
#define JUMP_PAST_CALL 20

/* The frame of a call that asks the gate's function. From sp up it has the number and the six
 * arguments, x6 to x15, x18, the flags and the call's address. */
#define FRAME 176

.macro move_others how, pair
    \how x0, [sp, 8]
    \pair x1, x2, [sp, 16]
    \pair x3, x4, [sp, 32]
    \pair x5, x6, [sp, 48]
    \pair x7, x8, [sp, 64]
    \pair x9, x10, [sp, 80]
    \pair x11, x12, [sp, 96]
    \pair x13, x14, [sp, 112]
    \pair x15, x18, [sp, 128]
.endm

/* A trampoline calls this with the system call's registers, and with the gate in x16. It preserves
 * all that the kernel would, flags included, and on return x16 is not 0 if x0 has a result. While
 * it asks the gate's function, it looks to an unwinder like a signal that has come at the original
 * instruction. */
function pass_system_call
    .cfi_signal_frame
    .cfi_return_column CODE_COLUMN
    .cfi_register CODE_COLUMN, x30
    stp x17, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset CODE_COLUMN, -8
#if __STDC_HOSTED__ /* a pack's stub has no thread-local data, and repeats no calls */
    find_thread_local latest_system_call, x17, x30
    str x0, [x17, x30]
#endif
    lsr x17, x8, 9 /* SYSTEM_CALL_NUMBERS */
    cbnz x17, .Lask
    ldr x17, [x16, GATE_PASSES]
    ldrb w17, [x17, x8]
    cbz w17, .Lask
    mov x16, 0
.Lleave:
    .cfi_remember_state
    ldp x17, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_register CODE_COLUMN, x30
    ret

    .cfi_restore_state
.Lask:
    sub sp, sp, FRAME
    .cfi_def_cfa_offset FRAME + 16
    str x8, [sp]
    move_others str, stp
    mrs x9, nzcv
    /* The trampoline's last jump leads just past the original call, so decoding it gives that
     * call's address. */
    ldr x10, [sp, FRAME + 8]
    ldr w11, [x10, JUMP_PAST_CALL]!
    sbfiz x11, x11, 2, 26
    add x10, x10, x11
    sub x10, x10, 4
    stp x9, x10, [sp, 144]
    .cfi_remember_state
    .cfi_def_cfa_offset FRAME + 16 + PUSHED
    .cfi_rel_offset CODE_COLUMN, 152
    .cfi_offset x30, 8 - PUSHED
    mov x0, x16
    mov x1, sp
    ldr x16, [x16, GATE_FUNCTION]
    blr x16
    and w16, w0, 1
    ldr x17, [sp, 144]
    msr nzcv, x17
    move_others ldr, ldp
    cbz w16, 1f
    ldr x0, [sp]
1:  add sp, sp, FRAME
    .cfi_restore_state
    .cfi_def_cfa_offset 16
    b .Lleave
end pass_system_call

.macro move_vectors how
    mov x9, sp
    \how {v0.2d - v3.2d}, [x9], 64
    \how {v4.2d - v7.2d}, [x9], 64
    \how {v8.2d - v11.2d}, [x9], 64
    \how {v12.2d - v15.2d}, [x9], 64
    \how {v16.2d - v19.2d}, [x9], 64
    \how {v20.2d - v23.2d}, [x9], 64
    \how {v24.2d - v27.2d}, [x9], 64
    \how {v28.2d - v31.2d}, [x9], 64
.endm

/* One function serves for both, since a system call keeps only the first 128 bits of each vector
 * register. The kernel clears the rest of SVE's registers. */
.globl call_keeping_all_vectors
.hidden call_keeping_all_vectors
.set call_keeping_all_vectors, call_keeping_vectors
function call_keeping_vectors
    begin_frame 16
    sub sp, sp, 512
    move_vectors st1
    mov x16, x0
    mov x0, x1
    blr x16
    move_vectors ld1
    end_frame 16
    ret
end call_keeping_vectors

#if __STDC_HOSTED__
.globl copy_checked_end
.hidden copy_checked_end
function copy_checked
1:  cmp x2, 8
    b.lo 2f
    ldr x3, [x1], 8
    str x3, [x0], 8
    sub x2, x2, 8
    b 1b
2:  cbz x2, 3f
    ldrb w3, [x1], 1
    strb w3, [x0], 1
    sub x2, x2, 1
    b 2b
3:  mov w0, 1
    ret
copy_checked_end:
    mov w0, 0
    ret
end copy_checked

/* For signal_frames.c: runs a handler on a moved frame. When the handler returns, the kernel
 * expects the stack to begin with the siginfo. */
function enter_signal_frame
    mov sp, x1
    mov x16, x3
    mov x29, 0
    mov x30, x4
    br x16
end enter_signal_frame

/* The child runs on this stack, while the caller waits for it. */
function call_on_brief_thread
    mov x9, x0
    mov x10, x1
    mov x0, x2
    mov x1, 0
    mov x8, 220 /* clone */
    svc 0
    cbz x0, 1f
    ret
1:  .cfi_undefined x30
    mov x0, x10
    blr x9
    mov x0, 0
    mov x8, 93 /* exit */
    svc 0
end call_on_brief_thread
#endif
