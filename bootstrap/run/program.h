/* Programs: which way one runs, where it starts, and the run itself. */
#ifndef BERTH_PROGRAM_H
#define BERTH_PROGRAM_H

#include "context/thread.h"
#include "plan.h"

enum route {
    ROUTE_LIBRARY,    /* a shared object, in the context */
    ROUTE_EXECUTABLE, /* an executable, in the context */
    ROUTE_PROCESS,
    ROUTE_LOADER
};

struct program {
    berth_run_options options;
    struct load load;
    struct plan plan;
    enum route route;
    char *reason; /* for the route */
    char *entry;  /* a shared object's */
    bool instance_form;
    bool wants_process_state; /* it is about to run, and not only being checked */
    bool has_process_state;   /* see executable_claim_process */
};

/* program.c */
berth_status program_init(struct program *program, const char *name,
                          const berth_run_options *options);
/* Finds the modules, the route and the entry point, without running or linking anything. */
berth_status program_plan(struct program *program, struct context *context);
/* Plans and links. On BERTH_OK the route may be taken. */
berth_status program_prepare(struct program *program, struct context *context);
/* Drops the plan, so that another can be made. */
void program_clear(struct program *program);

/* entry.c */
berth_status program_find_entry(struct program *program);
/* Once it is linked: the instance form's descriptor is sound, and its services exist. */
berth_status program_check_descriptor(const struct program *program);
/* The instance form's life. */
struct instance {
    const struct berth_program_descriptor *descriptor;
    const void **tables;
    void *self;
    bool created;
};
berth_status instance_prepare(struct instance *instance, struct module *module);
int instance_run(struct instance *instance, struct arguments arguments);
void instance_destroy(void *instance);

/* inspect.c */
/* Why an executable cannot run in a context, for the caller to free; NULL if it can. */
berth_status executable_inspect(const struct plan *plan, char **reason);

/* arguments.c. The context owns the copy. */
berth_status arguments_copy(const struct program *program, const char *const *argv,
                            struct arguments *out);

/* run.c */
/* Whether the calling thread is in a run that has been handed the process. */
bool run_is_final(void);
/* For a run that ends the process with _exit, and so is not concluded. */
void run_destroy_instance(void);
/* What an executable's startup code calls in place of libc's. */
_Noreturn void run_executable_main(int (*main_function)(int, char **, char **));

/* executable.c. The process's state is lent to one executable at a time. */
bool executable_claim_process(void);
void executable_release_process(void);
berth_status executable_begin(struct module *module, struct arguments arguments,
                              const char *started_as, bool final);
void executable_end(struct context *context, bool abrupt);

/* environment.c. [environment] and the program's name are in force between the two calls. */
berth_status environment_begin(berth_runtime *runtime);
void environment_end(berth_runtime *runtime);
/* The variable as it is beneath every [environment], which is what settings expand to. */
const char *environment_original(const char *name);
void program_name_begin(const char *name);
void program_name_end(void);

/* process.c. The exit code is process_wait's. */
berth_status process_run(const struct program *program, char *const *argv, int *exit_code);
/* The child's status as a shell would give it; -1 if something else has taken that. */
int process_wait(pid_t child);

/* launch.c */
berth_status launch_run(struct program *program, struct arguments arguments, int *exit_code);
/* Asks the loader that ran the program to let go. False, with the obstacle set, if it cannot. */
bool launch_release(struct context *context);

#endif
