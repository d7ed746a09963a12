/* Changing what the kernel has saved for a signal handler. `machine` is the handler's third
 * argument. */
#ifndef BERTH_ARCH_SIGNAL_FRAMES_H
#define BERTH_ARCH_SIGNAL_FRAMES_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

struct ucontext_t;

typedef void moved_handler(void *argument, siginfo_t *info, struct ucontext_t *machine);

/* Moves the calling handler's frame, or a copy of one, to another stack, which ends at `top`. It
 * goes on there with `handler`, whose return resumes the interrupted code. `info` and `size` bytes
 * of `argument` move too. */
_Noreturn void signal_frame_move(void *machine, const siginfo_t *info, uintptr_t top,
                                 moved_handler *handler, const void *argument, size_t size);

/* The highest address that a handler's frame may reach on the stack of the interrupted code. */
uintptr_t signal_frame_top(const void *machine);

/* Whether the thread was blocked in a system call, which the kernel is now about to repeat or has
 * failed with EINTR. */
bool signal_frame_was_blocked(const void *machine);

/* Has a system call that the kernel is about to repeat fail with EINTR instead. */
void signal_frame_interrupt_call(void *machine);

/* A handler begins with the default rights to protection keys. This brings back the interrupted
 * code's, for a handler that will leave by a jump. */
void signal_frame_restore_keys(const void *machine);

/* Has a system call that has failed with EINTR be repeated, for when a signal of berth's own has
 * broken it off. It needs the call to have been noted. */
void signal_frame_repeat_call(void *machine);
/* Notes a call's number or first argument, whichever the result will overwrite. Each gate does
 * this, and so must any code that makes a call on a gate's behalf. */
void system_call_note(long number, uintptr_t first);

/* A copy of a handler's frame in new memory, which the caller frees; or NULL. */
void *signal_frame_copy(const void *machine);

#endif
