/* getopt, whose state each run and each context begins afresh. */
#ifndef BERTH_HOOKS_GETOPT_H
#define BERTH_HOOKS_GETOPT_H

#include "context/context.h"
#include "context/resource.h"
#include "glibc/getopt_state.h"
#include "image/hook.h"

hook_family getopt_hooks;
extern const struct resource getopt_resource;

struct option_state {
    int index;
    int report;
    int unknown;
    char *argument;
    struct option_place place;
};

/* Gives a run getopt's initial state, and the host its own again afterwards. */
struct option_state options_begin(struct context *context);
void options_end(struct option_state host);

#endif
