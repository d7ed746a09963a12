/* Loader modules: teach berth where to find programs and libraries.
 *
 * A loader module is a shared object that defines berth_loader_module and links nothing of
 * berth's. It offers candidates; berth checks each, so a loader needs no knowledge of ELF.
 *
 * Threads: `open` and `close` are called once each. The other members may be called from many
 * threads at once, with none of berth's locks held. A berth_setup or a berth_request is for the
 * thread that received it. No exception or longjmp may leave a loader.
 *
 * Ownership: berth copies what it is given. What it hands to a loader is valid during that call
 * only, unless stated otherwise.
 *
 * Structs begin with their size and only grow: a member is there if its offset is below `size`.
 * berth refuses a descriptor that is larger than the one it knows. Enums grow too: decline a
 * request of an unknown kind.
 */
#ifndef BERTH_LOADER_H
#define BERTH_LOADER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ## Answers */

/* Not a berth_status. Any other value counts as BERTH_FAILED. */
typedef enum berth_answer {
    BERTH_FOUND = 0,    /* berth accepted a candidate; from `open` and `run`, success */
    BERTH_DECLINED = 1, /* go on to the next candidate, or the next loader */
    BERTH_FAILED = 2    /* stop the search with an error */
} berth_answer;

/* ## Opening */

/* The loader's keys from its [loader NAME] section. Keys match in any letter case and may
 * repeat. One that `open` does not read is reported to the user as unknown. The strings stay
 * valid until `close` returns. */
typedef struct berth_setup berth_setup;
struct berth_setup {
    size_t size;
    const char *name;   /* of this instance */
    const char *folder; /* of the ini file that has the section; NULL if there is none */
    /* The key's value number `index`, from 0; NULL after the last. */
    const char *(*value)(berth_setup *setup, const char *key, size_t index);
    /* The same as an absolute path: a relative one is taken from the ini file's folder. */
    const char *(*path)(berth_setup *setup, const char *key, size_t index);
    /* Word number `index` of all the key's values, split as a command is. */
    const char *(*word)(berth_setup *setup, const char *key, size_t index);
    /* Records why the loader cannot open, and returns BERTH_FAILED. */
    berth_answer (*fail)(berth_setup *setup, const char *format, ...)
        __attribute__((format(__printf__, 2, 3)));
};

/* ## Resolving */

typedef enum berth_request_kind {
    BERTH_REQUEST_LIBRARY = 0, /* a dependency, a dlopen, or a load by the host */
    BERTH_REQUEST_PROGRAM = 1,
    BERTH_REQUEST_FILE = 2 /* any file that a loader's `run` needs, such as an assembly */
} berth_request_kind;

typedef enum berth_folders {
    BERTH_FOLDERS_SEARCH = 0,      /* the context's, then the settings', then the app folder */
    BERTH_FOLDERS_RPATH = 1,       /* of the requester and those that need it, $ORIGIN expanded */
    BERTH_FOLDERS_RUNPATH = 2,     /* of the requester */
    BERTH_FOLDERS_HEADERS = 3,     /* where a compiler must be told to look for berth_app.h */
    BERTH_FOLDERS_LIBRARY_PATH = 4 /* LD_LIBRARY_PATH, as the host or its program began with it */
} berth_folders;

typedef struct berth_request berth_request;
struct berth_request {
    size_t size;
    const char *name;         /* a bare name, or a path if it has a '/' */
    const char *needed_by;    /* the requester's file; NULL if the host asks */
    const char *context_name; /* NULL if it has none */
    uint64_t context_id;
    berth_request_kind kind;

    /* Each of these four answers BERTH_DECLINED if the loader should try on, and otherwise
     * what the loader should return. `rule` says in a few words why this is a candidate. */
    berth_answer (*offer_path)(berth_request *request, const char *path, const char *rule);
    /* `label` stands for the file in messages and for $ORIGIN. */
    berth_answer (*offer_bytes)(berth_request *request, const char *label, const void *bytes,
                                size_t size, const char *rule);
    /* Takes a program that this loader's `run` will run, or a library that its `load` will load.
     * berth checks only that it is a file, and declines a library that the host has not asked for
     * itself. */
    berth_answer (*claim)(berth_request *request, const char *path, const char *rule);
    /* Asks the whole chain for another name in this one's place. */
    berth_answer (*forward)(berth_request *request, const char *name);

    /* These record a reason for the user, and return BERTH_DECLINED and BERTH_FAILED. */
    berth_answer (*decline)(berth_request *request, const char *format, ...)
        __attribute__((format(__printf__, 2, 3)));
    berth_answer (*fail)(berth_request *request, const char *format, ...)
        __attribute__((format(__printf__, 2, 3)));

    /* Folder number `index` of a list, absolute; NULL after the last. */
    const char *(*folder)(berth_request *request, berth_folders list, size_t index);
    /* Names a further file that the answer depends on, so that --watch follows it. */
    void (*depend)(berth_request *request, const char *path);
    /* Passes the user something that is no failure, such as a warning. */
    void (*notice)(berth_request *request, const char *text);
};

/* ## Programs and libraries that are not native */

enum {
    BERTH_LAUNCH_FINAL = 1 << 0 /* the process ends after this run, so the unload does not matter */
};

/* It stays valid, for any thread, until `unload` has answered NULL or, for a loader without
 * `unload`, until the context goes. */
typedef struct berth_launch berth_launch;
struct berth_launch {
    size_t size;
    const char *path;        /* what the loader claimed */
    const char *const *argv; /* for a library, just its path */
    uint32_t flags;          /* BERTH_LAUNCH_* */
    int exit_code;           /* set by the loader */
    void *instance;          /* the loader's own */
    /* Finds a file through the chain and passes it to `use`. `path` is NULL if a loader offered
     * bytes, and `bytes` is NULL otherwise. */
    berth_answer (*find_file)(berth_launch *launch, const char *name,
                              void (*use)(const char *path, const void *bytes, size_t size,
                                          void *user),
                              void *user);
    /* Loads a native library into the context. *handle is for dlsym, and is not to be closed. */
    berth_answer (*load_library)(berth_launch *launch, const char *name, void **handle);
    /* Why the last search or load on this thread did not answer BERTH_FOUND. */
    const char *(*error)(berth_launch *launch);
    /* Records why the program cannot run, and returns BERTH_FAILED. */
    berth_answer (*fail)(berth_launch *launch, const char *format, ...)
        __attribute__((format(__printf__, 2, 3)));
    /* Like load_library, for a handle that the program owns: the context stays until the program
     * has given it to dlclose. */
    berth_answer (*open_library)(berth_launch *launch, const char *name, void **handle);
};

/* ## The descriptor */

/* All but `size` and `resolve` may be NULL. */
typedef struct berth_loader {
    size_t size; /* sizeof(berth_loader) */
    /* Reads the keys and sets *state, which the other members receive. */
    berth_answer (*open)(berth_setup *setup, void **state);
    berth_answer (*resolve)(void *state, berth_request *request);
    /* Called after a successful `open`, once no request or program uses the loader. */
    void (*close)(void *state);
    /* Runs a claimed program on the caller's thread. */
    berth_answer (*run)(void *state, berth_launch *launch);
    /* Called after `run` or `load`, however that ended, at each attempt to unload or reset the
     * context. Answers NULL once all of the program is gone, and until then says what remains. */
    const char *(*unload)(void *state, berth_launch *launch);
    /* Like `resolve`, for bytes from the host that are not a shared object. */
    berth_answer (*translate)(void *state, berth_request *request, const void *bytes, size_t size);
    /* Since 1.1; both or neither. Loads a claimed library into an ordinary context. BERTH_DECLINED
     * says that something which it needs is missing. Either failure gives its reason to
     * launch->fail. */
    berth_answer (*load)(void *state, berth_launch *launch);
    /* Sets *address to what the library has under that name, which must stay until the unload; or
     * answers BERTH_DECLINED, or fails. exit() in a call to it ends the process. */
    berth_answer (*symbol)(void *state, berth_launch *launch, const char *name, void **address);
} berth_loader;

/* What a loader module defines. */
extern __attribute__((visibility("default"))) const berth_loader berth_loader_module;

#ifdef __cplusplus
}
#endif

#endif
