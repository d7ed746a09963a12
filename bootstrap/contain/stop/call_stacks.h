/* The stack on which a contained context's code runs, so that an overrun spares berth's frames and
 * the host's.
 *
 * Its own threads and a run have stacks in the context, and so have guarded calls if the host has
 * given a `stack_size`. Other calls stay on the caller's stack, below a gap. */
#ifndef BERTH_CONTAIN_STOP_CALL_STACKS_H
#define BERTH_CONTAIN_STOP_CALL_STACKS_H

struct any_call;
struct context;
struct frame;

/* Calls function(argument) on the stack that the frame is to use: `call` of struct containment. */
void call_on_contexts_stack(struct frame *frame, void (*function)(void *), void *argument);

/* Chooses that stack for a call through a guarded pointer, and says how many bytes of the caller's
 * stack must be copied there for the arguments. */
void any_call_use_contexts_stack(struct any_call *call, struct frame *frame);

/* For a restore: zeroes the context's stacks that the host's threads have used. */
void call_stacks_clear(struct context *context);

#endif
