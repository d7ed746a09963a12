/* libberth: run native code in private contexts, and unload them safely.
 *
 * These rules hold for every declaration unless it says otherwise.
 *
 * Threads: any thread may make any call, at any time, beside a host that uses dlopen itself.
 * No call is async-signal-safe or a cancellation point, but for the code that it runs. Callbacks
 * run on the caller's thread with none of berth's locks held. No exception or longjmp may leave
 * one.
 *
 * Ownership: berth copies what it is given. What it hands to a callback is valid during that
 * call only.
 *
 * Failure: a status other than BERTH_OK comes with a message in berth_error(), and leaves nothing
 * to close or free.
 *
 * Structs begin with their size and only grow. Set `size` to sizeof the struct and zero what
 * you do not use. Unknown flags, and set members that this release does not know, are refused.
 * In a struct from berth, a member is there if its offset is below `size`. Enums grow too: take
 * an unknown status as a failure, and an unknown kind as one that does not concern you.
 */
#ifndef BERTH_H
#define BERTH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ## Status */

typedef enum berth_status {
    BERTH_OK = 0,
    BERTH_HELD = 1,       /* something still holds the context */
    BERTH_INVALID = 2,    /* an argument or the order of calls is wrong */
    BERTH_BAD_CONFIG = 3, /* a setting, or a loader that a setting names */
    BERTH_NOT_FOUND = 4,  /* a program, dependency, symbol, command or context */
    BERTH_BAD_MODULE = 5, /* found, but it cannot be loaded or run */
    BERTH_LOADER_FAILED = 6,
    BERTH_EXISTS = 7,         /* that name is already loaded, or taken */
    BERTH_CLOSED = 8,         /* the context is unloading or gone, or the handle is closed */
    BERTH_CYCLE = 9,          /* two contexts would hold each other */
    BERTH_EXITED = 10,        /* the code called exit() */
    BERTH_NEEDS_PROCESS = 11, /* the program cannot run in a context */
    BERTH_LIMIT = 12,         /* out of memory, mappings or descriptors, or over a stated limit */
    BERTH_SYSTEM = 13,        /* any other refusal by the system */
    BERTH_CRASHED = 14,       /* the contained context has crashed, and is stopped */
    BERTH_TIMED_OUT = 15,     /* a call has run out of time, and its context is stopped */
    BERTH_INTERRUPTED = 16    /* SIGINT has ended a call, and its context is stopped */
} berth_status;

/* This thread's last failure, in words; never NULL. Valid until the thread next calls berth. */
const char *berth_error(void);

/* The library's version, such as "1.2.0". Static. */
const char *berth_version(void);

/* The path of a file in this installation's lib/berth, which the caller frees; or NULL. */
char *berth_installed_file(const char *name);

/* ## Runtime */

/* The settings, the loaders and the services that a family of contexts shares. */
typedef struct berth_runtime berth_runtime;

/* A weak reference to a context: valid until berth_context_close, before and after the unload,
 * and never a reason to stay loaded. */
typedef struct berth_context berth_context;

typedef enum berth_event_kind {
    BERTH_EVENT_TRACE = 0,     /* a phase or a resolution has finished */
    BERTH_EVENT_NOTICE = 1,    /* something that the user should be told */
    BERTH_EVENT_INPUT = 2,     /* the outcome depends on the file `text`, which may not exist */
    BERTH_EVENT_UNLOADING = 3, /* the context's unload was requested */
    BERTH_EVENT_UNLOADED = 4,  /* the context is gone */
    BERTH_EVENT_EXIT = 5       /* exit() outside a run is about to end the process */
} berth_event_kind;

typedef struct berth_event {
    size_t size;
    berth_event_kind kind;
    int exit_code;            /* of BERTH_EVENT_EXIT */
    uint64_t context_id;      /* 0 if the event concerns no context */
    const char *context_name; /* NULL if it has none */
    const char *text;         /* never NULL */
} berth_event;

/* The bit for an event kind in berth_runtime_options.events. */
#define BERTH_EVENT_BIT(kind) (1u << (kind))

enum {
    /* Also read BERTH_PATH, the user's berth.ini and the system's. */
    BERTH_RUNTIME_USER_SETTINGS = 1 << 0,
    /* The user did not name app_folder: pass it over if it is world-writable. */
    BERTH_RUNTIME_DISTRUST_WRITABLE = 1 << 1,
    /* Pass app_folder over if it belongs to neither the user nor root. */
    BERTH_RUNTIME_DISTRUST_FOREIGN = 1 << 2,
    /* Before unmapping, look for the context's code on every thread's stack. This installs a
     * handler for SIGRTMAX - 3, which interrupts poll() and its kin with EINTR. */
    BERTH_RUNTIME_CHECK_STACKS = 1 << 3,
    /* Keep no prepared images, and so no descriptors, between loads. */
    BERTH_RUNTIME_NO_CACHE = 1 << 4,
    /* Begin with an empty chain, so that no code which the settings name is run. */
    BERTH_RUNTIME_NO_LOADERS = 1 << 5,
    /* The app has been packed with all that it needs. Pass over what its ini file says of where to
     * look: [search] path, order and inherit, [pack], and [loader] sections but dotnet's.
     */
    BERTH_RUNTIME_PACKED = 1 << 6
};

typedef struct berth_runtime_options {
    size_t size;
    uint32_t flags;                /* BERTH_RUNTIME_* */
    uint32_t events;               /* the BERTH_EVENT_BITs that on_event wants */
    const char *app_folder;        /* searched last; its berth.ini is read if there is one */
    const char *config_file;       /* read instead of that berth.ini; must exist */
    const char *const *paths;      /* folders searched first; ends with NULL */
    const char *const *properties; /* "KEY=VALUE" strings; ends with NULL */
    const char *entry;             /* overrides [app] entry */
    berth_runtime *predecessor;    /* share its state store; it may be closed afterwards */
    /* Called on the thread where the event happens, until the runtime is closed and the last of
     * its contexts is gone. */
    void (*on_event)(const berth_event *event, void *user);
    void *user;
} berth_runtime_options;

/* Reads the settings and opens the loaders. NULL options read no file. The caller closes *out. */
berth_status berth_runtime_open(const berth_runtime_options *options, berth_runtime **out);

/* Finishes every unload that has lost its last holder, and ages the cache of images. */
void berth_runtime_collect(berth_runtime *runtime);

/* Requests the unload of every context and never waits; a held context keeps what it needs.
 * References to contexts stay valid. No other call may be using `runtime`. NULL is ignored. */
void berth_runtime_close(berth_runtime *runtime);

/* ## Settings */

typedef struct berth_setting {
    size_t size;
    const char *section; /* "search", "loader vendor", ... */
    const char *key;
    const char *value;  /* expanded, except that a command stands as written */
    const char *origin; /* a file, or "option", "BERTH_PATH" or "default" */
    unsigned line;      /* 0 unless origin is a file */
} berth_setting;

/* Visits the settings in force, section by section, lists in their order. It cannot fail. */
void berth_runtime_settings(berth_runtime *runtime,
                            void (*visit)(const berth_setting *setting, void *user), void *user);

/* The first value in force for a key, or NULL. Valid until the runtime is closed. */
const char *berth_runtime_setting(berth_runtime *runtime, const char *section, const char *key);

/* [context] unload_timeout, in milliseconds. */
int berth_runtime_unload_timeout(berth_runtime *runtime);

/* The words of a [commands] entry, expanded: one block, ended by NULL, that the caller frees with
 * free(). BERTH_NOT_FOUND if there is no such command. */
berth_status berth_runtime_command(berth_runtime *runtime, const char *name, char ***words);

/* Splits a line as a command is split, without expanding it. *words is such a block too. */
berth_status berth_split_words(const char *line, char ***words);

/* Reads a size as [context] memory_limit is read, such as "512M". */
berth_status berth_parse_size(const char *text, size_t *size);

/* ## Loaders and services */

struct berth_loader; /* in berth_loader.h */

enum {
    BERTH_LOADER_LAST = 1 << 0 /* put it at the end of the chain, not at the front */
};

/* Opens a loader with `keys` ("KEY=VALUE" strings ended by NULL, or NULL) and adds it to the
 * chain. The descriptor is not copied: it must stay valid until its `close` is called. */
berth_status berth_runtime_add_loader(berth_runtime *runtime, const char *name,
                                      const struct berth_loader *loader, const char *const *keys,
                                      uint32_t flags);

/* Takes a loader out of the chain. It is closed when the last request has left it. */
berth_status berth_runtime_remove_loader(berth_runtime *runtime, const char *name);

/* Offers `table` to berth_service() as `name`, which has the form "name/1". The table is not
 * copied: it must stay valid while any of the runtime's contexts is loaded. */
berth_status berth_runtime_add_service(berth_runtime *runtime, const char *name, const void *table);

/* ## Contexts */

/* Makes an empty context; a NULL name makes it anonymous. A name is taken until its context's
 * unload is requested. The caller closes *out. */
berth_status berth_context_open(berth_runtime *runtime, const char *name, berth_context **out);

enum {
    /* It has what a process has: its own libc, heap, mappings, descriptors, folder, signals,
     * children and threads. A crash stops it and not the host. Nothing that it has allocated or
     * opened outlives it. berth installs handlers for the signals of a crash, for SIGPIPE and
     * SIGXFSZ, and for SIGRTMAX - 4. It is no sandbox. */
    BERTH_CONTEXT_CONTAINED = 1 << 0,
    /* Since 1.2. If it is contained, it begins in the locale that the host has now, as a forked
     * child would, and not in "C". */
    BERTH_CONTEXT_HOSTS_LOCALE = 1 << 1
};

typedef struct berth_context_options {
    size_t size;
    uint32_t flags; /* BERTH_CONTEXT_* */
    const char *name;
    size_t memory_limit; /* bytes of heap and anonymous mappings, if it is contained; 0 for none */
    /* Since 1.2, and only for a contained context. A reset goes back to these. */
    const char *folder;             /* its current folder at the start; NULL for the host's */
    const char *const *environment; /* ends with NULL; NULL for a copy of the host's */
    const int
        *streams; /* three descriptors, duplicated, for its 0, 1 and 2; -1 or NULL: the host's */
    size_t stack_size; /* guarded calls run on a stack of this size; 0 for the caller's */
} berth_context_options;

/* The same with options, which may be NULL. [context] contained and memory_limit apply to both
 * calls, where the options do not ask for containment or give a limit themselves. */
berth_status berth_context_open_with(berth_runtime *runtime, const berth_context_options *options,
                                     berth_context **out);

/* Another reference to the open context of that name. The caller closes *out, which does not
 * request the unload. */
berth_status berth_context_find(berth_runtime *runtime, const char *name, berth_context **out);

/* The same for the context whose code or static data contains `address`. */
berth_status berth_context_find_address(berth_runtime *runtime, const void *address,
                                        berth_context **out);

/* Adds a folder that this context alone searches, after those added before and ahead of the
 * runtime's. */
berth_status berth_context_add_path(berth_context *context, const char *folder);

/* Loads a module and its dependencies and runs their constructors. A failed load changes
 * nothing. BERTH_EXISTS if the host has loaded that name or file into the context before. */
berth_status berth_context_load(berth_context *context, const char *name_or_path);

enum {
    BERTH_LOAD_GLOBAL = 1 << 0, /* its exports serve this context's later loads */
    BERTH_LOAD_LAZY = 1 << 1,   /* an undefined function fails only if it is called */
    /* As with dlopen, the host's exports come before its own, and a dependency that the host has
     * loaded is the host's instance. */
    BERTH_LOAD_HOST_FIRST = 1 << 2
};

/* The same with BERTH_LOAD_ flags. The last two concern the modules that this load adds. */
berth_status berth_context_load_with(berth_context *context, const char *name_or_path,
                                     uint32_t flags);

/* berth_context_load from memory. The bytes are a shared object, or text for a loader that
 * translates it: C source if `name` ends in ".c". */
berth_status berth_context_load_bytes(berth_context *context, const char *name, const void *bytes,
                                      size_t size);

/* Makes the provider's instance of `module` serve this context too. The provider stays loaded
 * until this context has gone. BERTH_CYCLE if the provider already depends on this context, and
 * BERTH_INVALID if either is contained. */
berth_status berth_context_import(berth_context *context, berth_context *provider,
                                  const char *module);

/* Gives fresh globals, as unloading the context and repeating the host's loads would; it may then
 * run again. The files are not read again, but for loads that came after a run or after the
 * code's own dlopen. BERTH_HELD, and no change, while anything holds it. After any other failure
 * the context is unloading. */
berth_status berth_context_reset(berth_context *context);

/* Requests the unload and waits for it: 0 polls, a negative timeout waits for ever. BERTH_OK
 * means that the context is verified gone. BERTH_HELD lists the holders in berth_error(), and is
 * the immediate answer when asked from inside the context. Destructors run on the caller's
 * thread. */
berth_status berth_context_unload(berth_context *context, int timeout_ms);

/* An unload that ends the context's own threads after its destructors, instead of waiting for
 * them. It may follow BERTH_HELD. In a contained context it also ends calls and runs, even with a
 * timeout of 0; these answer BERTH_CLOSED, and the destructors are then skipped. Handles still
 * hold. It installs a handler for SIGRTMAX - 4. */
berth_status berth_context_terminate(berth_context *context, int timeout_ms);

/* A saved state of a contained context, with its threads. A context may have any number. They share
 * the pages that they have in common, and a reset or an unload drops them all. */
typedef struct berth_checkpoint berth_checkpoint;

/* Since 1.2. Saves the context as it is. A refusal names the cause and changes nothing: BERTH_HELD
 * for a call in progress or a thread that cannot be paused, and BERTH_INVALID for what cannot be
 * recorded. The caller closes *out. */
berth_status berth_context_save(berth_context *context, berth_checkpoint **out);

/* Since 1.2. Goes to one of the context's states, in any order, any number of times and also from a
 * stop. The code then finds itself as in a forked child, but with the threads that it had. Files
 * are not undone. BERTH_HELD, and no change, while a call is in progress or a handle is open for an
 * object, memory or module that the state does not have. */
berth_status berth_context_restore_to(berth_context *context, berth_checkpoint *checkpoint);

/* Since 1.2. It may come before or after the unload. No other call may be using this checkpoint.
 * NULL is ignored. */
void berth_checkpoint_close(berth_checkpoint *checkpoint);

/* The same with one state that berth keeps for the caller. Each checkpoint replaces the last. */
berth_status berth_context_checkpoint(berth_context *context);
berth_status berth_context_restore(berth_context *context);

/* Since 1.2. A contained context really closes only the descriptors that it owns, and its unload
 * closes those. The first call makes one of the host's the context's, for a library that takes it
 * over. The second does the reverse, for one that the host is to keep. */
berth_status berth_context_give_descriptor(berth_context *context, int descriptor);
berth_status berth_context_take_descriptor(berth_context *context, int descriptor);

/* Stops a contained context without waiting: calls in progress and later ones answer BERTH_CLOSED,
 * until a restore or a reset. For such a context it may be called from a signal handler. */
berth_status berth_context_interrupt(berth_context *context);

/* Frees a block of any heap: a contained context's, while that is loaded and has not been reset, or
 * the host's. NULL is ignored. */
void berth_free(void *block);

/* Frees the reference. The one from berth_context_open also requests the unload if nobody has,
 * without waiting. No other call may be using this reference. NULL is ignored. */
void berth_context_close(berth_context *context);

/* ## Running programs */

enum {
    /* A program that cannot run in a context may run as a child process. */
    BERTH_RUN_ALLOW_PROCESS = 1 << 0,
    /* Run it as a process in any case. */
    BERTH_RUN_FORCE_PROCESS = 1 << 1,
    /* Once the program takes the shutdown service, SIGINT and SIGTERM request its shutdown, and
     * a second one ends the process. One run at a time may have this. */
    BERTH_RUN_SIGNALS = 1 << 2,
    /* The host exits after this run and hands the process over: nothing is put back afterwards,
     * and exec, or running as a process, replaces the host. */
    BERTH_RUN_FINAL = 1 << 3,
    /* An executable runs as a process, unless it links a call to berth_service. */
    BERTH_RUN_PREFER_PROCESS = 1 << 4,
    /* One of the app's programs has started it, so it keeps its argv[0] and its environment. */
    BERTH_RUN_INHERITED = 1 << 5
};

typedef struct berth_run_options {
    size_t size;
    uint32_t flags;    /* BERTH_RUN_* */
    const char *entry; /* a shared object's entry point; overrides the settings */
    /* For the berth command; others leave it NULL. The arguments with which it opens the same
     * runtime, through which a process reaches the loaders and the services. */
    const char *const *launcher;
} berth_run_options;

/* Loads `program` and runs it on the caller's thread, once per context; it does not unload.
 * `argv` is as for execv; NULL gives just the program's name. BERTH_OK means that the program
 * ran: *exit_code is what it returned or gave to exit() (of an executable, the low eight bits), or
 * 128 plus the signal that killed a child process. With BERTH_CRASHED it is 128 plus the signal
 * too. `options` and `exit_code` may be NULL. */
berth_status berth_context_run(berth_context *context, const char *program, const char *const *argv,
                               const berth_run_options *options, int *exit_code);

/* For a launcher, before it opens its runtime. `key` has all that decides what it will run and how,
 * but for the environment and the current folder; `arguments` will end that program's argv, though
 * `key` may have taken the first. Both end with NULL. If the same key has led to a process before,
 * and no file that mattered has changed, the host is replaced by that process at once. Otherwise
 * this thread's next run may be remembered, if it has BERTH_RUN_FINAL. The host must add no loader.
 */
void berth_start_again(const char *const *key, const char *const *arguments);

/* Resolves and links `program` as a run would and reports the same failures, then drops it
 * again. No constructor runs and the context is unchanged. */
berth_status berth_context_check(berth_context *context, const char *program,
                                 const berth_run_options *options);

/* What berth_service gives to the context's code, or NULL. Of the flags, BERTH_RUN_SIGNALS counts.
 */
const void *berth_context_service(berth_context *context, const char *name, uint32_t flags);

/* Not 0 once the context's code has taken one of berth's own services. */
int berth_context_has_services(berth_context *context);

/* Asks the context's program to end, through the shutdown service. Its subscribers run on the
 * caller's thread. */
void berth_context_request_shutdown(berth_context *context);

/* ## Handles */

/* Keeps a resource, and the context that it lives in, from going away. It has a generation, so a
 * stale handle is refused. 0 is never valid. Each must be closed. */
typedef uint64_t berth_handle;

/* A handle for a symbol that `module` itself defines. A NULL module means all but the shared
 * ones, in load order. The caller closes *out, here and in the next three. */
berth_status berth_context_symbol(berth_context *context, const char *module, const char *symbol,
                                  berth_handle *out);

/* Calls the module's `void *factory(void *argument)` and gives a handle for the object. Its
 * `void destroy(void *object)` is the handle's release function. */
berth_status berth_context_object(berth_context *context, const char *module, const char *factory,
                                  const char *destroy, void *argument, berth_handle *out);

/* A handle for any resource but NULL. `release` may be NULL; otherwise it is called exactly once,
 * by the close or the leave that comes last. On failure the resource stays the caller's. With a
 * NULL context the handle holds no context. */
berth_status berth_context_resource(berth_context *context, void *resource,
                                    void (*release)(void *resource), berth_handle *out);

/* A handle for an address in the context's code or static data. */
berth_status berth_context_address(berth_context *context, const void *address, berth_handle *out);

/* Sets the words by which a list of holders names the handle. BERTH_CLOSED if it is closed. */
berth_status berth_handle_set_label(berth_handle handle, const char *label);

/* The resource, which stays until the matching leave; NULL once the handle is closed. */
void *berth_handle_enter(berth_handle handle);

/* Ends one successful enter, on any thread, before or after the close. It may call the release
 * function, but never unloads. */
void berth_handle_leave(berth_handle handle);

/* Refuses further enters. Closing twice, or closing 0, is harmless. It may call the release
 * function, but never unloads. */
void berth_handle_close(berth_handle handle);

/* A guarded call: enters, calls `function` and leaves. *result, if asked for, is what it
 * returned; or, with BERTH_EXITED, what the context's code gave to exit(), which skips the rest
 * of `function`. In a contained context, a crash gives BERTH_CRASHED and 128 plus the signal. That
 * stops the context, as does exit() on its own threads, and later calls get the same answer. */
berth_status berth_handle_call(berth_handle handle, int (*function)(void *resource, void *user),
                               void *user, int *result);

/* ## Guarded functions */

/* Cast it to the function's own type. Any signature will do. */
typedef void (*berth_function)(void);

/* The first two concern only a contained context. A call then looks at the process's signal
 * handlers, with a system call, unless the thread's last one began within about a microsecond. */
enum {
    /* The host may replace berth's handlers for crashes at any time; they are then put on top
     * again. */
    BERTH_FUNCTION_KEEP_HANDLERS = 1 << 0,
    /* If the host handles SIGINT, a call that goes on for 0.2 s after one is interrupted. berth
     * puts a handler on top of the host's, which still runs. */
    BERTH_FUNCTION_INTERRUPTIBLE = 1 << 1,
    /* Since 1.2. The function returns a struct through memory. A failed call then gives the address
     * of that memory, as the psABI has it, in place of 0. berth cannot tell this from the code,
     * where it looks like a function that returns its first argument. */
    BERTH_FUNCTION_RETURNS_IN_MEMORY = 1 << 2,
    /* Since 1.2. The handle is from berth_context_ffi. Until it is freed, this pointer makes that
     * caller's calls to any address in the context. */
    BERTH_FUNCTION_TAKES_FFI_CALLS = 1 << 3,
    /* Since 1.2. No argument or result is a vector of over 16 bytes. Asking the processor whether
     * such registers are in use takes half of a call's time. */
    BERTH_FUNCTION_NO_WIDE_VECTORS = 1 << 4
};

typedef struct berth_function_options {
    size_t size;
    uint32_t flags; /* BERTH_FUNCTION_* */
    /* For a language whose runtime has a lock; all four, or none. The thread has the lock if the
     * first two give the same, and not NULL. The call then runs between unlock and relock, and
     * relock gets what unlock has given. A call from the context's own code is a plain one. */
    void *(*lock_holder)(void);
    void *(*calling_thread)(void);
    void *(*unlock)(void);
    void (*relock)(void *state);
    /* May be NULL. The last thing in a call that has failed, unless there is a lock and the
     * thread does not have it. */
    void (*on_failure)(void *user);
    void *user;
    /* Since 1.2. May be NULL. The same for a thread that does not have the lock. */
    void (*on_failure_without_lock)(void *user);
} berth_function_options;

/* Gives a pointer that makes a guarded call to the handle's function, and leaves errno as that
 * does. It holds nothing: once the handle is closed, calls are refused. A call that has not ended
 * normally gives 0, or nothing of use for a long double or a large struct. `options` may be NULL.
 * BERTH_INVALID if the handle is for a variable. */
berth_status berth_handle_function(berth_handle handle, const berth_function_options *options,
                                   berth_function *out);

/* Since 1.2. For a language that calls C through libffi, and so may call any address that a context
 * has given out. `caller` is an address in the host's module that imports ffi_call; a process can
 * have one such module. Give the handle to berth_handle_function, with
 * BERTH_FUNCTION_TAKES_FFI_CALLS. BERTH_NOT_FOUND if that module has libffi built in. */
berth_status berth_context_ffi(berth_context *context, const void *caller, berth_handle *out);

/* How this thread's last call of such a pointer has ended, as berth_handle_call would say. With
 * BERTH_EXITED and BERTH_CRASHED it sets *code, if that is asked for. */
berth_status berth_function_status(int *code);

/* Makes later calls go through another handle, as after a reset. */
void berth_function_set_handle(berth_function function, berth_handle handle);

/* A later call that takes longer stops its context, if that is contained. 0 for no limit. */
void berth_function_set_timeout(berth_function function, uint64_t nanoseconds);

/* Lets berth use the pointer for another function, so nobody may call it any more. One that is
 * never freed takes about 120 bytes. NULL is ignored. */
void berth_function_free(berth_function function);

/* ## Looking inside */

typedef enum berth_state {
    BERTH_STATE_OPEN = 0,
    BERTH_STATE_UNLOADING = 1, /* requested, and not yet gone */
    BERTH_STATE_GONE = 2
} berth_state;

/* Where the context stands. It changes nothing: berth_runtime_collect finishes unloads. */
berth_state berth_context_state(berth_context *context);

/* A number that no other context of the process has had; never 0. */
uint64_t berth_context_id(berth_context *context);

/* The context's name, or NULL. Valid until the reference is closed. */
const char *berth_context_name(berth_context *context);

/* The signal that BERTH_RUN_SIGNALS turned into a shutdown request, or 0. */
int berth_context_shutdown_signal(berth_context *context);

typedef struct berth_usage {
    size_t size;
    size_t memory;      /* the bytes that count against memory_limit */
    size_t memory_peak; /* the most since it was opened or reset */
    size_t descriptors;
    size_t threads;
} berth_usage;

/* What a contained context has; BERTH_INVALID for an ordinary one. The caller sets `size`. */
berth_status berth_context_usage(berth_context *context, berth_usage *usage);

/* Visits the contexts that are not gone, oldest first. The reference is lent for that call: do
 * not close it. */
berth_status berth_runtime_contexts(berth_runtime *runtime,
                                    void (*visit)(berth_context *context, void *user), void *user);

typedef enum berth_sharing {
    BERTH_MODULE_PRIVATE = 0,
    BERTH_MODULE_SHARED = 1,  /* the host's instance */
    BERTH_MODULE_IMPORTED = 2 /* another context's instance */
} berth_sharing;

typedef struct berth_module_info {
    size_t size;
    const char *name; /* as it was asked for */
    const char *path; /* its real file, or the name given to its bytes */
    berth_sharing sharing;
    /* Since 1.1. For dlsym, and not to be closed; it holds nothing. NULL if a loader serves it, and
     * in the middle of an unload or a reset. */
    void *dl_handle;
} berth_module_info;

/* Visits the context's modules in load order. */
berth_status berth_context_modules(berth_context *context,
                                   void (*visit)(const berth_module_info *module, void *user),
                                   void *user);

typedef enum berth_holder_kind {
    BERTH_HOLDER_HANDLE = 0,
    BERTH_HOLDER_CALL = 1,
    BERTH_HOLDER_THREAD = 2,
    BERTH_HOLDER_CONTEXT = 3, /* followed, one level deeper, by what holds that context */
    BERTH_HOLDER_OTHER = 4
} berth_holder_kind;

typedef struct berth_holder {
    size_t size;
    berth_holder_kind kind;
    unsigned depth;          /* 0 for a direct holder */
    int thread;              /* the kernel's id of the thread concerned, or 0 */
    const char *description; /* one line, for people */
} berth_holder;

/* Visits what holds the context, each holder followed by the chain to its root. */
berth_status berth_context_holders(berth_context *context,
                                   void (*visit)(const berth_holder *holder, void *user),
                                   void *user);

/* ## Resolving without loading */

/* A candidate that was passed over, or a loader's reason for declining. */
typedef struct berth_attempt {
    size_t size;
    const char *loader;
    const char *path; /* NULL for a loader's own reason */
    const char *reason;
} berth_attempt;

enum {
    BERTH_TRAIT_EXECUTABLE = 1 << 0,
    BERTH_TRAIT_STATIC = 1 << 1,
    /* It takes no search paths: it is privileged, or has another interpreter than the system's. */
    BERTH_TRAIT_FOREIGN = 1 << 2,
    BERTH_TRAIT_OPENS_LIBRARIES = 1 << 3,
    BERTH_TRAIT_USES_SERVICES = 1 << 4,
    /* Since 1.2. It lies where the system itself would find it: by ld.so's rules, or in PATH. */
    BERTH_TRAIT_SYSTEMS = 1 << 5
};

typedef struct berth_resolution {
    size_t size;
    const char *name;
    const char *path;   /* NULL if it is missing */
    const char *loader; /* the loader and its rule; NULL if it is missing */
    const char *rule;
    berth_sharing sharing;
    unsigned depth;                       /* 0 for the program */
    int repeated;                         /* not 0: visited before, with its dependencies */
    const berth_attempt *const *attempts; /* ends with NULL */
    const char *const *problems;          /* why it would not load; ends with NULL */
    /* For the program only; otherwise, or if unknown, NULL: */
    const char *entry;        /* the entry point */
    const char *route;        /* "context", "process" or "loader" */
    const char *route_reason; /* why that way */
    /* Since 1.1. What a loader has given as bytes, for which `path` is only a label; or NULL. */
    const void *bytes;
    size_t byte_count;
    /* For a script's interpreter, the words that come between its argv[0] and the user's arguments,
     * ended by NULL; otherwise NULL. The last is the script. */
    const char *const *script_words;
    uint32_t traits;          /* BERTH_TRAIT_* */
    uint32_t glibc_version;   /* the oldest that it needs, as 2034 for 2.34; 0 for any */
    size_t thread_local_size; /* with room for its alignment */
} berth_resolution;

/* Visits the tree of what a run would load, depth first, including all that is missing. None of
 * the program's code runs. The status is that of the first problem. */
berth_status berth_context_explain(berth_context *context, const char *program,
                                   const berth_run_options *options,
                                   void (*visit)(const berth_resolution *resolution, void *user),
                                   void *user);

enum {
    BERTH_RESOLVE_PROGRAM = 1 << 0, /* and not a library */
    /* Visit its tree as berth_context_explain does, but as a process would have it: only glibc's
     * own libraries are shared, and symbols are not checked. */
    BERTH_RESOLVE_DEPENDENCIES = 1 << 1
};

/* Asks the loaders for one name, and visits what they find. Nothing is loaded. */
berth_status berth_context_resolve(berth_context *context, const char *name, uint32_t flags,
                                   void (*visit)(const berth_resolution *resolution, void *user),
                                   void *user);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
