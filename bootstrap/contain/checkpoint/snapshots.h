/* Saving and restoring each thread's own data in a context: its thread-local variables and the
 * values of its keys.
 *
 * No thread can reach another's data. But a thread's data changes only while that thread is in the
 * context. So a checkpoint gets an empty **snapshot**, which the thread **owes** and fills when it
 * next enters. After a restore a snapshot is **due**, and the thread applies it when it next
 * enters. */
#ifndef BERTH_CONTAIN_CHECKPOINT_SNAPSHOTS_H
#define BERTH_CONTAIN_CHECKPOINT_SNAPSHOTS_H

#include <stdbool.h>
struct context;
struct member;
struct snapshot;

/* Gives a checkpoint the member's snapshot, which may not be filled yet. NULL in *out stands for
 * the data that a new thread begins with. False if memory ran out. */
bool snapshot_promise(struct member *member, struct snapshot **out);
void snapshot_make_due(struct member *member, struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

/* Fills the snapshot that the calling thread owes, and then applies the one that is due. False if
 * memory ran out. */
bool snapshots_catch_up(struct context *context, struct member *member);
void snapshots_forget(struct member *member);

#endif
