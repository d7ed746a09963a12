/* A load in stages: plan what is needed, link it, add it to the context, construct it.
 *
 * No lock is held meanwhile. Until the third stage the context does not change, so a failure has
 * only the plan to free; and if another thread has changed it, the load starts over. */
#ifndef BERTH_PLAN_H
#define BERTH_PLAN_H

#include "container.h"

struct load {
    const char *name;
    struct module *requester; /* NULL if the host asks */
    berth_request_kind kind;
    const void *bytes;
    size_t size;
    bool by_host;
    bool global;
    bool own_symbols_first;
    bool lazy;
    bool only_if_loaded;
    bool thorough; /* go on past problems, and into shared libraries' dependencies */
};

/* A module that the context does not have yet. */
struct step {
    struct module *module;
    struct resolution resolution; /* its object has passed to the module */
    struct object *loading;       /* to be told when the load is over */
    struct list problems;         /* of strings */
    unsigned depth;
    bool indirect; /* needed only by a shared library, so no part of the context */
    bool opened;
};

struct plan {
    struct context *context;
    const struct load *load;
    unsigned generation;
    struct module *root;
    struct list steps;   /* breadth first */
    struct list prefix;  /* the words that a script's #! lines put before its arguments */
    berth_status status; /* of the first problem */
    char *first_problem;
    struct link_job job;
    struct linkset *set;
};

/* plan.c */
berth_status plan_build(struct plan *plan, struct context *context, const struct load *load);
/* Makes this thread's error a problem of the step. Gives BERTH_OK if planning goes on. */
berth_status plan_note_problem(struct plan *plan, struct step *step, berth_status status);
struct step *plan_step_of(const struct plan *plan, const struct module *module);
void plan_free(struct plan *plan);

/* script.c. Adds a script's words to the prefix; the first of them is then its interpreter. */
berth_status plan_add_script(struct plan *plan, const char *name, const struct resolution *script);

/* load.c */
berth_status plan_link(struct plan *plan);
/* Sets *stale, and does nothing, if the context has changed since the plan was made. */
berth_status plan_commit(struct plan *plan, bool *stale);
/* All the stages, for dlopen and loaders. The caller holds the context. */
berth_status load_for_code(struct context *context, const struct load *load, struct module **out);
struct arguments host_arguments(void);

#endif
