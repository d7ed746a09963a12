/* getopt, whose variables and hidden state are each context's own. */
#ifndef BERTH_HOOKS_GETOPT_H
#define BERTH_HOOKS_GETOPT_H

#include "context/resource.h"
#include "image/hook.h"
struct context;

hook_family getopt_hooks;
extern const struct resource getopt_resource;

/* Gives a run the state with which a process begins. */
void options_begin(struct context *context);

#endif
