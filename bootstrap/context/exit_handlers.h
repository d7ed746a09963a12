/* The functions that a context's code has registered to run at its exit. */
#ifndef BERTH_CONTEXT_EXIT_HANDLERS_H
#define BERTH_CONTEXT_EXIT_HANDLERS_H

#include "base/macros.h"
#include "context.h"
#include "frame.h"
#include "image/module.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum handler_kind {
    HANDLER_PLAIN,  /* atexit */
    HANDLER_STATUS, /* on_exit */
    HANDLER_OBJECT, /* the destructor of a static C++ object */
    HANDLER_QUICK   /* at_quick_exit */
};

/* The handler runs with the destructors of `module`, which may be NULL. False if memory ran out. */
bool exit_handler_add(struct context *context, const struct module *module, enum handler_kind kind,
                      any_function function, void *argument);
/* A point in the order of registration. */
uint64_t exit_handlers_mark(void);
/* Runs handlers, latest first, as far as the earliest atexit or on_exit one after the mark. C++
 * objects older than that live on until the unload. Gives the status, which a handler may change
 * by exiting. */
struct ending exit_handlers_run_since(struct context *context, uint64_t mark, int status);
struct ending exit_handlers_run_all(struct context *context, int status);
/* Runs the handlers of at_quick_exit, and drops the others. */
struct ending exit_handlers_run_quick(struct context *context, int status);
void exit_handlers_drop_since(struct context *context, uint64_t mark);
/* Runs the handlers that were added for that module; for NULL, those that were added for none. */
void exit_handlers_run_of(struct context *context, const struct module *module);
/* Runs the handlers that come ahead of the destructors when a process exits. That is all of them,
 * but for those that an executable's libraries registered before its own constructors ran. */
struct ending exit_handlers_run_ahead(struct context *context, int status);
/* Whether a pending handler was added for the module, or has its function there. */
bool exit_handlers_point_into_locked(const struct module *module);

struct saved_exit_handlers {
    struct exit_handler *items; /* the caller frees it */
    size_t count;
    uint64_t mark;
    unsigned taken;
};

/* For a context that no other thread is in. False if memory ran out. */
bool exit_handlers_save(const struct context *context, struct saved_exit_handlers *saved);
bool exit_handlers_restore(struct context *context, struct saved_exit_handlers *saved);

#endif
