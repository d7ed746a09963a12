/* A **visit** is a thread's stay in a contained context, for the length of one frame. These
 * functions change the thread's state for it, and change that back. */
#ifndef BERTH_CONTAIN_STOP_VISIT_H
#define BERTH_CONTAIN_STOP_VISIT_H

struct frame;

/* `enter` and `leave` of struct containment. */
void visit_begin(struct frame *frame);
void visit_end(struct frame *frame);

/* Writes out what the call has printed. It is the last step of a call that returns, and comes while
 * the frame can still take a crash. */
void visit_flush(const struct frame *frame);

#endif
