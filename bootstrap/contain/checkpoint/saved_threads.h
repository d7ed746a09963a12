/* Saving and restoring a context's members, its records of threads. The context's own threads are
 * paused for a checkpoint, and go on from that place after each restore. */
#ifndef BERTH_CONTAIN_CHECKPOINT_SAVED_THREADS_H
#define BERTH_CONTAIN_CHECKPOINT_SAVED_THREADS_H

#include "berth.h"
#include "float_state.h"

#include <stdbool.h>
#include <stddef.h>
struct context;

struct saved_threads {
    struct saved_member *items;
    size_t count;
    struct float_state floats;
    bool has_floats;
};

/* Pauses the context's own threads. False if one does not reach a place where it can be saved
 * within a second. */
bool threads_pause(struct context *context);
/* Lets the paused threads go on. */
void threads_go_on(struct context *context);

berth_status threads_save(struct context *context, struct saved_threads *saved);
berth_status threads_check_restore(const struct saved_threads *saved);
/* Restores the members of a context whose threads have all stopped. threads_resume then starts the
 * saved threads again. */
void threads_restore(struct context *context, const struct saved_threads *saved);
void threads_resume(const struct saved_threads *saved);
void threads_discard(struct saved_threads *saved);

#endif
