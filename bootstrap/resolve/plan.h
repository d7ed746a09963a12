/* Working out which modules a load needs, before any is added to the context. Every name at every
 * depth comes through here. */
#ifndef BERTH_PLAN_H
#define BERTH_PLAN_H

#include "base/list.h"
#include "berth.h"
#include "berth_loader.h"
#include "context/context.h"
#include "image/module.h"
#include "object/object.h"
#include "resolution.h"

#include <stdbool.h>
#include <stddef.h>

struct load_options {
    const char *name;
    struct module *requester; /* NULL if the host asks */
    berth_request_kind kind;
    const void *bytes;
    size_t size;
    bool by_host;
    bool global;
    bool own_symbols_first;
    bool lazy;
    bool host_first;
    bool only_if_loaded;
    bool is_counted;    /* a dlopen, which a dlclose may undo */
    bool is_trial;      /* it will not be kept, so no shared library may be opened for it */
    bool takes_process; /* a run after which the host exits */
    bool for_process;   /* an executable is to have a process of its own, where nothing is shared */
    bool as_in_process; /* plan as for a process, even if the root is no executable */
    bool thorough;      /* go on past problems, and into shared libraries' dependencies */
};

/* A module that the context does not have yet. */
struct step {
    struct module *module;
    struct resolution resolution; /* its object has passed to the module */
    struct object *loading;       /* gets object_loaded when the load is over */
    struct list problems;         /* of strings */
    unsigned depth;
    bool indirect; /* needed only by a shared library, so no part of the context */
    bool opened;
};

struct plan {
    struct context *context;
    const struct load_options *options;
    /* The context's count of changes when planning began, to tell whether it has changed since. */
    unsigned generation;
    struct module *root;
    bool for_process;    /* the options ask for a process, and the root allows it */
    struct list steps;   /* breadth first */
    struct list prefix;  /* the words that a script's #! lines put before its arguments */
    berth_status status; /* of the first problem */
    char *first_problem;
    char *missing; /* the name that was not found, if that is why planning has failed */
};

berth_status plan_build(struct plan *plan, struct context *context,
                        const struct load_options *options);
/* Makes this thread's error a problem of the step. Gives BERTH_OK if planning goes on. */
berth_status plan_note_problem(struct plan *plan, struct step *step, berth_status status);
struct step *plan_step_of(const struct plan *plan, const struct module *module);
void plan_free(struct plan *plan);

#endif
