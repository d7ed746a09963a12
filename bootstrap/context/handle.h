/* Making handles, and what the rest of berth asks about a context's handles. berth.h has the
 * functions that the host uses. */
#ifndef BERTH_CONTEXT_HANDLE_H
#define BERTH_CONTEXT_HANDLE_H

#include "berth.h"
#include "context.h"
#include "frame.h"

#include <stdbool.h>
#include <stdint.h>

/* `label` is taken over. The context, if any, must be held by the caller. */
berth_status handle_create(struct context *context, void *resource, void (*release)(void *),
                           char *label, berth_handle *out);
/* Marks the handle as leading into another runtime, over whose frames exit() must not jump. */
void handle_set_foreign(berth_handle handle);

struct entered {
    struct slot *slot; /* NULL if the handle is closed */
    void *resource;
};

/* As berth_handle_enter, for a call in that frame, which gets the handle's context. Waiting for a
 * checkpoint is left to the frame's entry. The frame of a contained context also gets the thread's
 * floating-point controls. */
struct entered handle_enter_with(berth_handle handle, struct frame *frame);
/* As berth_handle_leave, without looking for the slot again. */
void handle_leave_slot(berth_handle handle, struct slot *slot);
/* The context that the handle holds, or NULL. The handle must be entered. */
struct context *handle_context(berth_handle handle);
void context_close_handles(struct context *context);
/* Whether one of the context's handles is entered, or is being released. */
bool handles_are_in_use_locked(const struct context *context);
void handle_describe_locked(const struct context *context,
                            void (*visit)(const char *label, bool closed, unsigned calls,
                                          void *user),
                            void *user);

/* A point in the order in which handles are made. */
uint64_t handles_mark(void);
/* BERTH_HELD if a handle that came after the mark has a release function, or a resource that a
 * restore would undo. */
berth_status handles_check_restore(const struct context *context, uint64_t mark,
                                   bool (*is_undone)(const void *user, const void *resource),
                                   const void *user);

#endif
