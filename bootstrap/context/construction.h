/* Running the constructors and destructors of a context's modules. */
#ifndef BERTH_CONTEXT_CONSTRUCTION_H
#define BERTH_CONTEXT_CONSTRUCTION_H

#include "berth.h"
#include "context.h"
#include "image/initializers.h"
#include "image/module.h"

#include <stdbool.h>

/* Runs the constructors that `root` still needs, dependencies first. */
berth_status context_construct(struct module *root, struct arguments arguments);
void context_run_destructors(struct context *context);
/* Runs the destructors of the modules that a dlclose has closed. */
void context_destroy_closed(struct context *context);
/* Makes sure that no pending destructor runs, for a program that has ended with _exit(). */
void context_skip_destructors(struct context *context);

/* Whether the calling thread may use the module. One that another thread is still constructing is
 * not usable yet. */
bool module_is_usable(const struct module *module);
/* For a forked child, which has none of the threads that were constructing or waiting. */
void construction_forget_other_threads(struct context *context);

#endif
