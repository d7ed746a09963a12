/* Threads' own data in a context: its thread-local variables and the values of its keys.
 *
 * No thread can reach another's. But a thread's data changes only while that thread is in the
 * context. So a checkpoint gets an empty **snapshot**, which the thread **owes** and fills when it
 * next comes. After a restore a snapshot is **due**, and the thread takes it when it next comes. */
#ifndef BERTH_CONTAIN_CHECKPOINT_SNAPSHOTS_H
#define BERTH_CONTAIN_CHECKPOINT_SNAPSHOTS_H

#include <stdbool.h>
struct context;
struct member;
struct snapshot;

/* For a checkpoint. *out is NULL for the data of a new thread. False if memory ran out. */
bool snapshot_promise(struct member *member, struct snapshot **out);
void snapshot_make_due(struct member *member, struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

/* For the calling thread's member. False if memory ran out. */
bool snapshots_catch_up(struct context *context, struct member *member);
void snapshots_forget(struct member *member);

#endif
