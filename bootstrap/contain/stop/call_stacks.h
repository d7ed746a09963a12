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

/* `call` of struct containment. */
void call_on_contexts_stack(struct frame *frame, void (*function)(void *), void *argument);

/* The same for a guarded pointer, whose arguments on the stack must be copied. */
void any_call_use_contexts_stack(struct any_call *call, struct frame *frame);

/* For a restore: leaves nothing on the stacks that the host's threads have used. */
void call_stacks_clear(struct context *context);

#endif
