/* Hooks for getopt, which give each context its own optind, opterr, optopt, optarg and hidden
 * state. */
#ifndef BERTH_HOOKS_GETOPT_H
#define BERTH_HOOKS_GETOPT_H

#include "context/resource.h"
#include "image/hook.h"
struct context;

hook_family getopt_hooks;
extern const struct resource getopt_resource;

/* Gives the context the getopt state with which a process begins. */
void options_begin(struct context *context);

#endif
