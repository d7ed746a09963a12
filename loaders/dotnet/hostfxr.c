/* Calls to hostfxr, .NET's hosting library, which boots the one runtime of this process.
 *
 * The state here is global and has no lock. run.c holds its mutex around the functions that open
 * hostfxr, boot or join the runtime, and find methods. */
#include "dotnet.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHIM "Berth.Shim" /* the assembly, and its class */
#define SHIM_FILE SHIM ".dll"
#define TRUSTED_ASSEMBLIES "TRUSTED_PLATFORM_ASSEMBLIES"

/* From hostfxr.h and coreclr_delegates.h, which only some SDKs have. Failures are negative. */
#define UNMANAGED_CALLERS_ONLY ((const char *)-1)
enum {
    DELEGATE_GET_FUNCTION_POINTER = 6
};

struct parameters {
    size_t size;
    const char *host_path;
    const char *dotnet_root;
};

typedef void (*error_writer)(const char *message);
typedef int (*method_finder)(const char *type, const char *method, const char *delegate_type,
                             void *load_context, void *reserved, any_method *out);

static struct {
    error_writer (*set_error_writer)(error_writer);
    int (*for_command_line)(int, const char **, const struct parameters *, hostfxr_context *);
    int (*for_runtime_config)(const char *, const struct parameters *, hostfxr_context *);
    int (*get_property)(hostfxr_context, const char *, const char **);
    int (*set_property)(hostfxr_context, const char *, const char *);
    int (*get_properties)(hostfxr_context, size_t *, const char **, const char **);
    int (*get_delegate)(hostfxr_context, int, method_finder *);
    int (*run_app)(hostfxr_context);
    int (*close)(hostfxr_context);
} fxr;

static char root[PATH_MAX]; /* empty until hostfxr is open */
static const struct parameters parameters = {sizeof parameters, NULL, root};
static method_finder find_method; /* NULL until the runtime has booted */

static char complaints[4096];
static error_writer host_writer;

static void note_complaint(const char *message) {
    size_t used = strlen(complaints);
    snprintf(complaints + used, sizeof complaints - used, "\n%s", message);
}

/* Collects hostfxr's messages until `conclude`. Otherwise hostfxr would print them. */
static void listen_for_complaints(void) {
    complaints[0] = '\0';
    host_writer = fxr.set_error_writer(note_complaint);
}

/* Gives the host its error writer back. A negative status is reported with the collected
 * messages. */
static bool conclude(berth_launch *launch, int status, const char *failure) {
    fxr.set_error_writer(host_writer);
    for (size_t end = strlen(complaints); end && complaints[end - 1] == '\n';)
        complaints[--end] = '\0';
    if (status < 0)
        launch->fail(launch, "%s (hostfxr status %#x)%s", failure, (unsigned)status, complaints);
    return status >= 0;
}

bool find_function(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static bool bind_all(void *library) {
    return find_function(library, "hostfxr_set_error_writer", &fxr.set_error_writer) &&
           find_function(library, "hostfxr_initialize_for_dotnet_command_line",
                         &fxr.for_command_line) &&
           find_function(library, "hostfxr_initialize_for_runtime_config",
                         &fxr.for_runtime_config) &&
           find_function(library, "hostfxr_get_runtime_property_value", &fxr.get_property) &&
           find_function(library, "hostfxr_set_runtime_property_value", &fxr.set_property) &&
           find_function(library, "hostfxr_get_runtime_properties", &fxr.get_properties) &&
           find_function(library, "hostfxr_get_runtime_delegate", &fxr.get_delegate) &&
           find_function(library, "hostfxr_run_app", &fxr.run_app) &&
           find_function(library, "hostfxr_close", &fxr.close);
}

bool hostfxr_open(berth_launch *launch, const struct installation *installation) {
    if (*root && strcmp(root, installation->root) != 0) {
        launch->fail(launch, "it needs the .NET in %s, but this process uses the one in %s",
                     installation->root, root);
        return false;
    }
    if (*root)
        return true;
    void *library = dlopen(installation->hostfxr, RTLD_LAZY | RTLD_LOCAL);
    if (!library || !bind_all(library)) {
        launch->fail(launch, "cannot use .NET's hosting library: %s", dlerror());
        return false;
    }
    memcpy(root, installation->root, sizeof root);
    return true;
}

bool hostfxr_has_booted(void) {
    return find_method != NULL;
}

bool hostfxr_shim_file(berth_launch *launch, const char *suffix, char path[PATH_MAX]) {
    Dl_info module;
    /* Any address in this module would do; `root` is just one of its variables. */
    const char *file = dladdr(root, &module) ? module.dli_fname : "";
    snprintf(path, PATH_MAX, "%.*s" SHIM "%s", (int)(basename(file) - file), file, suffix);
    if (access(path, R_OK) == 0)
        return true;
    launch->fail(launch, "cannot read the loader's shim %s: %m", path);
    return false;
}

/* Adds an assembly to those that the default load context finds by name. */
static int trust_assembly(hostfxr_context context, const char *path) {
    const char *known = NULL;
    char *all = NULL;
    int status = fxr.get_property(context, TRUSTED_ASSEMBLIES, &known);
    if (status < 0)
        return status;
    if (asprintf(&all, "%s:%s", path, known) < 0)
        return -1;
    status = fxr.set_property(context, TRUSTED_ASSEMBLIES, all);
    free(all);
    return status;
}

/* Boots the runtime, with the shim among its assemblies. `status` is from initializing `context`: 0
 * if that is the process's first, which may boot, and positive if a runtime is there already. */
static bool boot(berth_launch *launch, int status, hostfxr_context context, const char *shim) {
    if (status == 0)
        status = trust_assembly(context, shim);
    if (status == 0)
        status = fxr.get_delegate(context, DELEGATE_GET_FUNCTION_POINTER, &find_method);
    if (status > 0)
        return conclude(launch, -status, "something else has started .NET in this process");
    return conclude(launch, status, ".NET cannot start");
}

bool hostfxr_boot_for_program(berth_launch *launch, const char *path, hostfxr_context *out) {
    char shim[PATH_MAX];
    size_t count = 1;
    while (launch->argv[count])
        count++;
    if (!hostfxr_shim_file(launch, ".dll", shim))
        return false;
    const char **words = calloc(count, sizeof *words);
    if (!words) {
        launch->fail(launch, "out of memory");
        return false;
    }
    memcpy(words, launch->argv, count * sizeof *words);
    words[0] = path;
    listen_for_complaints();
    int status = fxr.for_command_line((int)count, words, &parameters, out);
    free(words);
    return boot(launch, status, *out, shim);
}

static bool boot_frameworks(berth_launch *launch, const char *runtime_config) {
    char shim[PATH_MAX];
    hostfxr_context context = NULL;
    if (!hostfxr_shim_file(launch, ".dll", shim))
        return false;
    listen_for_complaints();
    int status = fxr.for_runtime_config(runtime_config, &parameters, &context);
    bool booted = boot(launch, status, context, shim);
    hostfxr_release(context);
    return booted;
}

bool hostfxr_join(berth_launch *launch, const char *runtime_config, hostfxr_context *out) {
    if (!hostfxr_has_booted() && !boot_frameworks(launch, runtime_config))
        return false;
    listen_for_complaints();
    return conclude(launch, fxr.for_runtime_config(runtime_config, &parameters, out),
                    "it cannot use the .NET runtime that this process has started");
}

const char **hostfxr_properties(berth_launch *launch, hostfxr_context context) {
    size_t count = 0;
    fxr.get_properties(context, &count, NULL, NULL);
    /* The pairs and their NULL, then room for hostfxr's two lists. */
    const char **pairs = calloc(4 * count + 1, sizeof *pairs);
    if (!pairs) {
        launch->fail(launch, "out of memory");
        return NULL;
    }
    const char **keys = pairs + 2 * count + 1;
    const char **values = keys + count;
    fxr.get_properties(context, &count, keys, values);
    for (size_t i = 0; i < count; i++) {
        pairs[2 * i] = keys[i];
        pairs[2 * i + 1] = values[i];
    }
    return pairs;
}

bool hostfxr_shim_method(berth_launch *launch, const char *name, any_method *out) {
    if (coreclr_find_method(SHIM, SHIM, name, out))
        return true;
    int status = find_method(SHIM ", " SHIM, name, UNMANAGED_CALLERS_ONLY, NULL, NULL, out);
    if (status < 0)
        launch->fail(launch, ".NET cannot load " SHIM_FILE " (status %#x)", (unsigned)status);
    return status >= 0;
}

int hostfxr_run_program(hostfxr_context context) {
    return fxr.run_app(context);
}

void hostfxr_release(hostfxr_context context) {
    if (context)
        fxr.close(context);
}
