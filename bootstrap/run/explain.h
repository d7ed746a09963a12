/* Reports how a program or a name resolves, as one berth_resolution for each module. It runs none
 * of the program's code. */
#ifndef BERTH_RUN_EXPLAIN_H
#define BERTH_RUN_EXPLAIN_H

#include "berth.h"
#include "berth_loader.h"
#include "context/context.h"
#include "program.h"

/* Visits the tree of a program that was loaded TO_EXPLAIN. The status is that of the first
 * problem. */
berth_status program_explain(struct program *program,
                             void (*visit)(const berth_resolution *resolution, void *user),
                             void *user);

/* Visits what the loaders find for one name, without its dependencies. */
berth_status name_explain(struct context *context, const char *name, berth_request_kind kind,
                          void (*visit)(const berth_resolution *resolution, void *user),
                          void *user);

/* Visits a name and all its dependencies, as a process would have them. */
berth_status tree_explain(struct context *context, const char *name, berth_request_kind kind,
                          void (*visit)(const berth_resolution *resolution, void *user),
                          void *user);

#endif
