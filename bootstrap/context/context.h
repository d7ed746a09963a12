/* A context: its modules, what holds it, and what its code has left in the process. */
#ifndef BERTH_CONTEXT_H
#define BERTH_CONTEXT_H

#include "image/link.h"
#include "runtime.h"

#include <search.h>

enum {
    MAX_MODULES = 4096,
    MAX_DEPTH = 256
};

/* A holder other than a handle or a call. It begins a malloc'd block. */
struct hold {
    berth_holder_kind kind;
    const char *what; /* follows the thread's or the context's name, and precedes the code's */
    const void *code; /* a function to name, or NULL */
    const void *key;  /* by which a hook finds it again */
    _Atomic pid_t thread;
    struct context *held;
    struct context *holder; /* for BERTH_HOLDER_CONTEXT */
    bool is_duty;           /* no obstacle to its own thread, which can do it on the spot */
    /* May be NULL. Asked under the lock; on true the hold is removed and freed. */
    bool (*has_ended)(struct hold *hold);
    LIST_ENTRY(hold) link;
};

/* The modules that one load added. */
struct batch {
    struct batch *previous;
    struct module *after; /* the module before its first, or NULL */
    struct linkset *set;  /* NULL if it added no private module, and once that is unmapped */
    struct list fresh;    /* its private modules */
    struct list heads;    /* as in struct link_job */
    bool in_executable;
    bool lazy;
};

struct context {
    berth_runtime *runtime; /* NULL once it is gone */
    char *name;
    uint64_t id;

    /* Readers that hold the context may walk the modules without the lock. */
    _Atomic(struct module *) modules;
    atomic_uint traits;
    _Atomic(struct signal_layer *) signals;
    atomic_bool options_begun; /* getopt has been called since the run began */
    atomic_int shutdown_signal;

    /* For strtok and hsearch, which are not for several threads at once. */
    char *token_position;
    struct hsearch_data search_table;

    /* Under the lock. */
    unsigned references; /* to this struct: weak ones, and one until it is gone */
    berth_state state;
    struct module *last_module;
    size_t module_count;
    unsigned generation; /* counts changes to the modules */
    struct batch *batches;
    struct module *constructed;  /* the latest */
    LIST_HEAD(, waiter) waiters; /* for another thread's constructors */
    struct list host_loads;      /* the modules that the host asked for, in order */
    struct list global_scope;    /* the program, RTLD_GLOBAL modules, and what they need */
    struct list folders;
    struct module *executable;
    bool has_run;
    bool opened_by_code; /* through the contexts service */

    unsigned calls;
    LIST_HEAD(, slot) handles;
    LIST_HEAD(, hold) holds;
    struct list dependencies; /* this context's holds on others */
    struct list children;     /* references that its code has opened */

    bool busy;   /* `finisher` is unloading or resetting it */
    bool sealed; /* its destructors have begun: other threads may not enter */
    bool resetting;
    bool finalized; /* the process is exiting */
    pthread_t finisher;
    char *obstacle; /* what the last attempt to unload ran into */
    pid_t obstacle_thread;

    struct exit_handler *exit_handlers;
    LIST_HEAD(, remnant) resources;
    struct services *services;
    struct launch *launch;

    TAILQ_ENTRY(context) in_runtime;
    TAILQ_ENTRY(context) in_unloading;
    TAILQ_ENTRY(context) in_process;
};

struct berth_context {
    struct context *context;
    bool owner;
    struct context *parent; /* whose code opened it, or NULL */
};

#define FOR_EACH_MODULE(module, context)                                                           \
    for (struct module * (module) = (context)->modules; (module); (module) = (module)->next)

/* context.c. A name ending in _locked wants the lock held. */
extern struct context_queue all_contexts; /* of the process, but for those that are gone */
void context_release(struct context *context);
/* Begins a call that adds to the context, so it must be open. */
berth_status context_admit(berth_context *reference);
berth_status context_admit_code(struct context *context);
/* Begins a call into the context's code; false once another thread is destroying it. */
bool context_enter(struct context *context);
bool context_enter_locked(struct context *context);
void context_leave(struct context *context);
/* Whether the calling thread is one of the context's own, or is unloading or resetting it. */
bool context_has_insider_locked(const struct context *context);
/* Adds 'context "NAME"' or 'context #ID'. */
void context_add_name(struct text *text, const struct context *context);
void context_forget_name_locked(struct context *context);
/* Gives each item a reference. contexts_release undoes that and frees the list. */
bool contexts_push_locked(struct list *contexts, struct context *context);
void contexts_release(struct list *contexts);

/* modules.c */
bool module_answers_to(const struct module *module, const char *name);
/* The entry that a loader's request for `name` means, or NULL. */
struct module *context_find_module(const struct context *context, const char *name);
/* The same, but also by the real file's path or its last part, as a host may name it. */
berth_status context_require_module(const struct context *context, const char *name,
                                    struct module **out);
struct module *context_module_at(const struct context *context, uintptr_t address);
/* The same, shaped for a stack search. */
bool context_contains(const void *context, uintptr_t address);
/* Appends the modules, which the context then owns, as one batch. */
void context_add_batch_locked(struct context *context, struct batch *batch,
                              const struct list *modules);
/* Runs the constructors that `root` still needs, dependencies first. */
berth_status context_construct(struct module *root, struct arguments arguments);
void context_run_destructors(struct context *context);
/* For a program that has ended with _exit(). */
void context_skip_destructors(struct context *context);
/* Unmaps the batches after `kept`, and confirms it. False if one stays. */
bool context_unlink(struct context *context, const struct batch *kept);
/* Frees them and their modules. */
void context_drop_batches(struct context *context, const struct batch *kept);
/* Sets job->scope from job->heads. */
bool link_job_fill_scope(struct link_job *job);

/* holds.c */
void hold_add_locked(struct context *context, struct hold *hold);
/* A hold that lasts until context_drop_hold with its key; for ever if that is NULL. */
bool context_add_hold(struct context *context, const char *what, const void *key);
void context_drop_hold(struct context *context, const void *key);
void context_reap_holds_locked(struct context *context);
/* Whether anything stands in the way of the calling thread. */
bool context_is_held_locked(struct context *context);
/* Makes `context` hold `provider` until it is gone. */
berth_status context_depend_locked(struct context *context, struct context *provider,
                                   const char *what);
void context_set_obstacle(struct context *context, pid_t thread, char *description);
extern const char holds_as_importer[];
extern const char holds_as_child[];

/* holders.c */
/* Adds "NAME in FILE" for an address. The caller holds the context or the lock. */
void context_add_place(struct text *text, const struct context *context, uintptr_t address);
/* BERTH_HELD, with the holders as the message. */
berth_status context_fail_held(struct context *context);

/* unload.c */
void context_request_unload(struct context *context);
/* Unloads the context if that was requested and nothing holds it. True if it is gone. */
bool context_try_finish(struct context *context);
/* Claims the context for the calling thread, if nothing holds it. */
bool context_claim_locked(struct context *context);
/* Looks for the holders that only a search finds: a foreign runtime's, and frames on stacks. */
bool context_is_obstructed(struct context *context);
/* Destroys a claimed context's state, leaving it mapped. False if a holder came up. */
bool context_wind_down(struct context *context);
bool context_has_calling_thread(struct context *context);
/* Ends its holds on other contexts: all, or all but imports. */
void context_release_providers(struct context *context, bool imports_too);
void context_close_children(struct context *context);

/* process_exit.c */
void watch_for_process_exit(void);

/* handle.c */
/* `label` is taken over. The context, if any, must be held by the caller. */
berth_status handle_create(struct context *context, void *resource, void (*release)(void *),
                           char *label, berth_handle *out);
void context_close_handles(struct context *context);
void handle_describe_locked(const struct context *context,
                            void (*visit)(const char *label, bool closed, unsigned calls,
                                          void *user),
                            void *user);

#endif
