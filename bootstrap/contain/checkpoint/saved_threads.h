/* A checkpoint's part in a context's members. The context's own threads are paused for it, and go
 * on from that place after each restore. */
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

/* False if one reaches no place where it can be saved. */
bool threads_pause(struct context *context);
/* Lets those go on  that are paused. */
void threads_go_on(struct context *context);

berth_status threads_save(struct context *context, struct saved_threads *saved);
berth_status threads_check_restore(const struct saved_threads *saved);
/* For a context whose threads have all stopped. */
void threads_restore(struct context *context, const struct saved_threads *saved);
void threads_resume(const struct saved_threads *saved);
void threads_discard(struct saved_threads *saved);

#endif
