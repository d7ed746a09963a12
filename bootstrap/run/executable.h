/* Giving an executable the state with which a process begins. In a contained context that is the
 * context's own. An ordinary one is only used by a run that has been handed the process. */
#ifndef BERTH_RUN_EXECUTABLE_H
#define BERTH_RUN_EXECUTABLE_H

#include "berth.h"
#include "image/initializers.h"
struct context;
struct module;

berth_status executable_begin(struct module *module, struct arguments arguments,
                              const char *started_as);

/* For any program in a contained context. */
void program_begin_contained(struct context *context, struct arguments arguments);

#endif
