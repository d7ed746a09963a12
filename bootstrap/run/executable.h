/* Giving an executable the state with which a process begins. In a contained context that state is
 * the context's own. In an ordinary context it is the process's, and is never given back: an
 * executable runs there only if it has been handed the process. */
#ifndef BERTH_RUN_EXECUTABLE_H
#define BERTH_RUN_EXECUTABLE_H

#include "berth.h"
#include "image/initializers.h"
struct context;
struct module;

berth_status executable_begin(struct module *module, struct arguments arguments,
                              const char *started_as);

/* Sets the program's name and prepares the streams, for any kind of program in a contained
 * context. */
void program_begin_contained(struct context *context, struct arguments arguments);

#endif
