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

/* Moves the calling handler's frame, or a copy of one, to another stack, which ends at `top`, and
 * goes on there with `handler`. That returns to the interrupted code. `info` and `size` bytes of
 * `argument` move too.
 */
_Noreturn void signal_frame_move(void *machine, const siginfo_t *info, uintptr_t top,
                                 moved_handler *handler, const void *argument, size_t size);

/* Where a handler's frame may end, on the stack of the interrupted code. */
uintptr_t signal_frame_top(const void *machine);

/* Whether the thread was blocked in a system call: that is about to be made again, or has given
 * EINTR. */
bool signal_frame_was_blocked(const void *machine);

/* Has a system call that the kernel is about to repeat fail with EINTR instead. */
void signal_frame_interrupt_call(void *machine);

/* A handler begins with the default rights to protection keys. This brings back the interrupted
 * code's, for a handler that will leave by a jump. */
void signal_frame_restore_keys(const void *machine);

/* The reverse, for a call that a signal of berth's own has broken off. The result has overwritten
 * its number or its first argument, so each gate notes that, as must whoever makes a call for it.
 */
void signal_frame_repeat_call(void *machine);
void system_call_note(long number, uintptr_t first);

/* A copy of a handler's frame in new memory, which the caller frees; or NULL. */
void *signal_frame_copy(const void *machine);

#endif
