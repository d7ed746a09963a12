/* For code that runs in a context: services, and the instance form of a program.
 *
 * Programs link nothing of berth's: they use the types of berth.h, but none of its functions. A
 * service is a table of functions; pass the table itself where one takes `self`. Tables begin
 * with their size and only grow, so a member is there if its offset is below `size`. An
 * incompatible table gets a new revision in its name.
 *
 * Threads: any thread may make any call. None is async-signal-safe.
 *
 * Ownership: a table and its strings stay valid while the context is loaded. berth copies what
 * it is given, unless stated otherwise.
 *
 * Failure: a status other than BERTH_OK comes with a message, which `error` in the container and
 * contexts services gives.
 */
#ifndef BERTH_APP_H
#define BERTH_APP_H

#include "berth.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ## Getting services */

/* The table for a name such as "app/1", or NULL. The symbol is weak, so its address is NULL in a
 * program that runs without berth. */
__attribute__((weak, visibility("default"))) const void *berth_service(const char *name);

/* ## The instance form */

/* Its functions are called on the thread of the run. berth refuses a descriptor that is larger
 * than the one it knows. */
typedef struct berth_program_descriptor {
    size_t size;                 /* sizeof(berth_program_descriptor) */
    const char *const *services; /* those it needs; ends with NULL; may be NULL */
    /* Receives their tables in the same order, and sets *instance. A result other than 0 ends
     * the run with that status. May be NULL. */
    int (*create)(const void *const *services, void **instance);
    /* Returns the exit status, as main does. */
    int (*run)(void *instance, int argc, char **argv);
    /* Called after a successful `create`, whether `run` returns or calls exit(). May be NULL. */
    void (*destroy)(void *instance);
} berth_program_descriptor;

/* What a program in the instance form defines, with a constant initializer. */
extern __attribute__((visibility("default"))) const berth_program_descriptor berth_program;

/* ## The application's environment */

#define BERTH_APP_SERVICE "app/1"
typedef struct berth_app_service berth_app_service;
struct berth_app_service {
    size_t size;
    const char *name;    /* [app] name, else the app folder's name, else "" */
    const char *version; /* [app] version, else "" */
    const char *folder;  /* the app folder, else "" */
    const char *berth_version;
    /* A value from [properties] or -D, in any letter case; NULL if there is none. */
    const char *(*property)(const berth_app_service *self, const char *key);
    /* The key of property number `index`, in lower case; NULL after the last. */
    const char *(*property_key)(const berth_app_service *self, size_t index);
};

/* ## Shutdown */

/* A shutdown is requested by the program, the host, a reload, a signal or the context's unload. */
#define BERTH_SHUTDOWN_SERVICE "shutdown/1"
typedef struct berth_shutdown_service berth_shutdown_service;
struct berth_shutdown_service {
    size_t size;
    void (*request)(const berth_shutdown_service *self);
    int (*requested)(const berth_shutdown_service *self); /* not 0 after the request */
    /* Becomes readable at the request and stays so. Poll it; do not read or close it. -1 if the
     * process has no descriptor to spare. */
    int (*descriptor)(const berth_shutdown_service *self);
    /* `notify` is called once, on any thread; at once if the request has been made already. The
     * end of a run ends its subscriptions, before `destroy` and the exit handlers, and `user` must
     * last until then. If the host made the request, exit() in `notify` ends that call only. */
    berth_status (*subscribe)(const berth_shutdown_service *self, void (*notify)(void *user),
                              void *user);
};

/* ## The context's own unload */

#define BERTH_UNLOAD_SERVICE "unload/1"
typedef struct berth_unload_service berth_unload_service;
struct berth_unload_service {
    size_t size;
    int (*requested)(const berth_unload_service *self); /* not 0 after the request */
    /* `notify` is called once, on the thread that requests the unload: the time to stop threads.
     * It is called at once if the request has been made already. That may be after the run and its
     * `destroy`, so `user` must outlive them. exit() in `notify` ends that call only. */
    berth_status (*subscribe)(const berth_unload_service *self, void (*notify)(void *user),
                              void *user);
};

/* ## State that survives reloads */

#define BERTH_STATE_SERVICE "state/1"
typedef struct berth_state_service berth_state_service;
struct berth_state_service {
    size_t size;
    /* Stores a copy of the bytes, which must not point into a context. NULL removes the key. */
    berth_status (*put)(const berth_state_service *self, const char *key, const void *bytes,
                        size_t size);
    /* Copies the value into `buffer`, whose capacity is *size, and sets *size to the value's.
     * BERTH_NOT_FOUND if there is none; BERTH_LIMIT, with nothing copied, if it does not fit. */
    berth_status (*get)(const berth_state_service *self, const char *key, void *buffer,
                        size_t *size);
};

/* ## The container of loaders and services */

/* What a context adds serves the whole runtime, and is withdrawn when its unload is requested. */
#define BERTH_CONTAINER_SERVICE "container/1"
typedef struct berth_container_service berth_container_service;
struct berth_container_service {
    size_t size;
    /* As berth_runtime_add_loader, which copies no descriptor, and berth_runtime_remove_loader. */
    berth_status (*add_loader)(const berth_container_service *self, const char *name,
                               const struct berth_loader *loader, const char *const *keys,
                               uint32_t flags);
    berth_status (*remove_loader)(const berth_container_service *self, const char *name);
    /* As berth_runtime_add_service, which copies no table. A context that takes the service holds
     * this one. */
    berth_status (*add_service)(const berth_container_service *self, const char *name,
                                const void *table);
    const char *(*error)(void); /* berth_error, for the failures of every service */
};

/* ## Hosting plugins */

/* These are the functions of berth.h, with their rules: `load` is berth_context_load, and
 * `handle_enter` is berth_handle_enter. `open` uses the program's own runtime. The program is the
 * host, so paths, streams and a contained child's defaults go by its folder, descriptors and
 * environment. A context opened here holds its parent; when nothing else holds an unloading parent,
 * berth closes the child's handles and unloads it. */
#define BERTH_CONTEXTS_SERVICE "contexts/1"
typedef struct berth_contexts_service berth_contexts_service;
struct berth_contexts_service {
    size_t size;
    berth_status (*open)(const berth_contexts_service *self, const char *name, berth_context **out);
    berth_status (*add_path)(berth_context *context, const char *folder);
    berth_status (*load)(berth_context *context, const char *name_or_path);
    berth_status (*load_bytes)(berth_context *context, const char *name, const void *bytes,
                               size_t size);
    berth_status (*run)(berth_context *context, const char *program, const char *const *argv,
                        const berth_run_options *options, int *exit_code);
    berth_status (*symbol)(berth_context *context, const char *module, const char *symbol,
                           berth_handle *out);
    berth_status (*object)(berth_context *context, const char *module, const char *factory,
                           const char *destroy, void *argument, berth_handle *out);
    berth_status (*reset)(berth_context *context);
    berth_status (*unload)(berth_context *context, int timeout_ms);
    void (*close)(berth_context *context);
    void *(*handle_enter)(berth_handle handle);
    void (*handle_leave)(berth_handle handle);
    void (*handle_close)(berth_handle handle);
    berth_status (*handle_call)(berth_handle handle, int (*function)(void *resource, void *user),
                                void *user, int *result);
    const char *(*error)(void);
    /* Since 1.1. */
    berth_status (*load_with)(berth_context *context, const char *name_or_path, uint32_t flags);
    berth_status (*open_with)(const berth_contexts_service *self,
                              const berth_context_options *options, berth_context **out);
    berth_status (*terminate)(berth_context *context, int timeout_ms);
    berth_status (*usage)(berth_context *context, berth_usage *usage);
    void (*free)(void *block);
    berth_status (*checkpoint)(berth_context *context);
    berth_status (*restore)(berth_context *context);
    berth_status (*interrupt)(berth_context *context);
    /* Since 1.2. */
    berth_status (*save)(berth_context *context, berth_checkpoint **out);
    berth_status (*restore_to)(berth_context *context, berth_checkpoint *checkpoint);
    void (*checkpoint_close)(berth_checkpoint *checkpoint);
    berth_status (*give_descriptor)(berth_context *context, int descriptor);
    berth_status (*take_descriptor)(berth_context *context, int descriptor);
};

#ifdef __cplusplus
}
#endif

#endif
