/* The two ways to run a .NET program. An owner has the runtime to itself, as under `dotnet`. A
 * guest gets a load context of its own, in a runtime that later runs share. A library is loaded as
 * a guest. */
#include "dotnet.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct instance {
    void *guest;       /* the shim's; NULL if the program has the runtime to itself */
    char remains[256]; /* what still holds the guest after an attempt to unload it */
};

static pthread_mutex_t hosting = PTHREAD_MUTEX_INITIALIZER;
static bool is_taken_over;            /* an owner has booted the runtime */
static _Atomic pid_t runtime_process; /* the process that began to start the runtime, or 0 */

#define LEFT_BEHIND "the .NET runtime, which was started before a fork and cannot run in the child"

/* The methods of shim/Shim.cs. */
typedef void (*attach_method)(const struct bridge *bridge);
typedef int32_t (*run_method)(const struct bridge *bridge, void **guest, int *exit_code);
typedef int32_t (*unload_method)(void *guest, char *remains, int32_t size);
typedef berth_answer (*load_method)(const struct bridge *bridge, void **guest);
typedef berth_answer (*symbol_method)(void *guest, const char *name, void **address);
static any_method shim_attach, shim_run, shim_unload, shim_load, shim_symbol;

static void fail(berth_launch *launch, const char *reason) {
    launch->fail(launch, "%s", reason);
}

static void print(const char *text) {
    dprintf(STDERR_FILENO, "%s\n", text);
}

static struct bridge bridge_for(berth_launch *launch, const char *path, bool collectible) {
    return (struct bridge){.launch = launch,
                           .path = path,
                           .arguments = launch->argv + 1,
                           .collectible = collectible,
                           .final = (launch->flags & BERTH_LAUNCH_FINAL) != 0,
                           .find_file = launch->find_file,
                           .load_library = launch->load_library,
                           .open_library = launch->open_library,
                           .error = launch->error,
                           .fail = fail,
                           .print = print,
                           .threads_are_starting = threads_are_starting,
                           .stamp = assembly_stamp};
}

static bool prepare_owner(const struct bridge *bridge, hostfxr_context *context) {
    is_taken_over = hostfxr_boot_for_program(bridge->launch, bridge->path, context);
    return is_taken_over && hostfxr_shim_method(bridge->launch, "Attach", &shim_attach);
}

static bool have_method(berth_launch *launch, const char *name, any_method *method) {
    return *method || hostfxr_shim_method(launch, name, method);
}

static bool prepare_guest(berth_launch *launch, const char *config, hostfxr_context *context) {
    return hostfxr_join(launch, config, context) && have_method(launch, "Run", &shim_run) &&
           have_method(launch, "Unload", &shim_unload);
}

/* Whether this is a forked child of the process that started the runtime. Such a child cannot use
 * the runtime: it has none of its threads, and shares the pages of its compiled code with the
 * parent. */
static bool is_left_behind(void) {
    return runtime_process && runtime_process != getpid();
}

/* The caller has the mutex. */
static bool open_hostfxr(berth_launch *launch, const struct installation *installation) {
    runtime_process = getpid();
    if (is_taken_over)
        fail(launch, "a final run has taken over this process's .NET runtime");
    return !is_taken_over && hostfxr_open(launch, installation);
}

/* If the runtime has not booted, this forgets the process, so that a forked child is free to
 * try. */
static void unlock_hosting(void) {
    if (!hostfxr_has_booted())
        runtime_process = 0;
    pthread_mutex_unlock(&hosting);
}

static berth_answer run_as_owner(const struct bridge *bridge, hostfxr_context context) {
    ((attach_method)shim_attach)(bridge);
    bridge->launch->exit_code = hostfxr_run_program(context);
    return BERTH_FOUND;
}

static berth_answer run_as_guest(struct bridge *bridge, hostfxr_context context) {
    berth_launch *launch = bridge->launch;
    struct instance *instance = launch->instance;
    const char **properties = hostfxr_properties(launch, context);
    bridge->properties = properties;
    bool ran = properties && ((run_method)shim_run)(bridge, &instance->guest, &launch->exit_code);
    free(properties);
    return ran ? BERTH_FOUND : BERTH_FAILED;
}

static berth_answer boot_and_run(struct bridge *bridge, const struct installation *installation,
                                 const char *config) {
    berth_launch *launch = bridge->launch;
    hostfxr_context context = NULL;
    pthread_mutex_lock(&hosting);
    bool owns = bridge->final && !bridge->collectible && !hostfxr_has_booted();
    bool ready = open_hostfxr(launch, installation) &&
                 (owns ? prepare_owner(bridge, &context) : prepare_guest(launch, config, &context));
    unlock_hosting();
    berth_answer answer = BERTH_FAILED;
    if (ready)
        answer = owns ? run_as_owner(bridge, context) : run_as_guest(bridge, context);
    hostfxr_release(context);
    struct instance *instance = launch->instance;
    if (!(ready && owns) && !instance->guest) {
        free(instance);
        launch->instance = NULL;
    }
    return answer;
}

/* Refuses a launch in a forked child, and otherwise gives the assembly's real path. */
static bool begin_launch(berth_launch *launch, char path[PATH_MAX]) {
    if (is_left_behind())
        launch->fail(launch, "it needs " LEFT_BEHIND);
    else if (!realpath(launch->path, path))
        launch->fail(launch, "%m");
    else
        return true;
    return false;
}

berth_answer program_run(berth_launch *launch, const struct installation *installation,
                         bool collectible) {
    char path[PATH_MAX];
    char config[PATH_MAX];
    if (!begin_launch(launch, path))
        return BERTH_FAILED;
    if (!assembly_companion(path, RUNTIME_CONFIG, config))
        return launch->fail(launch, "its path is too long");
    /* Without this file hostfxr would take the program for a self-contained one, and complain of a
     * missing library instead. */
    if (access(config, R_OK) != 0)
        return launch->fail(launch, "cannot read %s, which names its framework: %m", config);
    if (!(launch->instance = calloc(1, sizeof(struct instance))))
        return launch->fail(launch, "out of memory");
    struct bridge bridge = bridge_for(launch, path, collectible);
    return boot_and_run(&bridge, installation, config);
}

static bool prepare_library(berth_launch *launch, const struct installation *installation,
                            const char *config) {
    hostfxr_context context = NULL;
    pthread_mutex_lock(&hosting);
    bool ready = open_hostfxr(launch, installation) && hostfxr_join(launch, config, &context) &&
                 have_method(launch, "Load", &shim_load) &&
                 have_method(launch, "Symbol", &shim_symbol) &&
                 have_method(launch, "Unload", &shim_unload);
    unlock_hosting();
    hostfxr_release(context);
    return ready;
}

/* Few libraries have a runtimeconfig.json that names their framework. The others use the shim's,
 * and get the runtime that is running, or else the newest that is installed. */
berth_answer library_load(berth_launch *launch, const struct installation *installation,
                          bool collectible) {
    char path[PATH_MAX];
    char config[PATH_MAX];
    if (!begin_launch(launch, path))
        return BERTH_FAILED;
    bool has_config = assembly_companion(path, RUNTIME_CONFIG, config) && access(config, F_OK) == 0;
    if (!(has_config || hostfxr_shim_file(launch, RUNTIME_CONFIG, config)) ||
        !prepare_library(launch, installation, config))
        return BERTH_FAILED;
    struct instance *instance = calloc(1, sizeof *instance);
    if (!instance)
        return launch->fail(launch, "out of memory");
    struct bridge bridge = bridge_for(launch, path, collectible);
    berth_answer answer = ((load_method)shim_load)(&bridge, &instance->guest);
    if (instance->guest)
        launch->instance = instance;
    else
        free(instance);
    return answer;
}

berth_answer library_symbol(berth_launch *launch, const char *name, void **address) {
    const struct instance *instance = launch->instance;
    if (is_left_behind())
        return launch->fail(launch, "it needs " LEFT_BEHIND);
    return ((symbol_method)shim_symbol)(instance->guest, name, address);
}

const char *program_unload(berth_launch *launch) {
    struct instance *instance = launch->instance;
    if (!instance)
        return NULL;
    if (!instance->guest)
        return "the .NET runtime, which its program has taken over";
    if (is_left_behind())
        return LEFT_BEHIND;
    if (!((unload_method)shim_unload)(instance->guest, instance->remains, sizeof instance->remains))
        return instance->remains;
    free(instance);
    launch->instance = NULL;
    return NULL;
}
