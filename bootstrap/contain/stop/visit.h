/* What a thread changes for as long as it has a frame in a contained context. */
#ifndef BERTH_CONTAIN_STOP_VISIT_H
#define BERTH_CONTAIN_STOP_VISIT_H

struct frame;

/* `enter` and `leave` of struct containment. */
void visit_begin(struct frame *frame);
void visit_end(struct frame *frame);

/* The last thing in a call that returns, while its frame can still take a crash. */
void visit_flush(const struct frame *frame);

#endif
