/* The dotnet loader: its keys, and which programs and libraries it claims. */
#include "dotnet.h"

#include "../builtin.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum choice {
    CHOICE_AUTO,
    CHOICE_YES,
    CHOICE_NO
};

struct options {
    const char *root; /* NULL: look for it */
    enum choice collectible;
};

static bool parse_choice(const char *value, enum choice *out) {
    static const char *const names[] = {"auto", "yes", "no"};
    for (*out = CHOICE_AUTO; *out <= CHOICE_NO; ++*out)
        if (!value || strcasecmp(value, names[*out]) == 0)
            return true;
    return false;
}

static berth_answer dotnet_open(berth_setup *setup, void **state) {
    struct options options = {.root = setup->path(setup, "root", 0)};
    const char *collectible = setup->value(setup, "collectible", 0);
    if (setup->value(setup, "root", 1) || setup->value(setup, "collectible", 1))
        return setup->fail(setup, "root and collectible may each be given once");
    if (!parse_choice(collectible, &options.collectible))
        return setup->fail(setup, "collectible must be yes, no or auto, not '%s'", collectible);
    if (!(*state = malloc(sizeof options)))
        return setup->fail(setup, "out of memory");
    memcpy(*state, &options, sizeof options);
    return BERTH_FOUND;
}

static void depend_on_companion(berth_request *request, const char *path, const char *suffix) {
    char real[PATH_MAX];
    char companion[PATH_MAX];
    if (realpath(path, real) && assembly_companion(real, suffix, companion))
        request->depend(request, companion);
}

static berth_answer claim(const struct options *options, berth_request *request, const char *path,
                          const char *rule) {
    struct installation installation;
    if (!installation_find(options->root, &installation))
        return request->fail(request, "%s", installation.problem);
    depend_on_companion(request, path, RUNTIME_CONFIG);
    depend_on_companion(request, path, DEPENDENCIES);
    return request->claim(request, path, rule);
}

static berth_answer try_file(void *options, berth_request *request, const char *path) {
    const char *rule = strchr(request->name, '/') ? "named by its path" : "search path";
    request->depend(request, path);
    switch (assembly_inspect(path)) {
    case ASSEMBLY_PROGRAM:
        return claim(options, request, path, rule);
    case ASSEMBLY_LIBRARY:
        if (request->kind == BERTH_REQUEST_LIBRARY)
            return claim(options, request, path, rule);
        return request->fail(request, "%s has no entry point: it is a library", path);
    case ASSEMBLY_CUT:
        return request->fail(request, "%s is cut short or damaged", path);
    case ASSEMBLY_FOREIGN:
        return request->decline(request, "%s is not a .NET assembly", path);
    default:
        return errno == ENOENT || errno == ENOTDIR
                   ? BERTH_DECLINED
                   : request->decline(request, "cannot read %s: %m", path);
    }
}

static bool has_assembly_suffix(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && (strcasecmp(suffix, ".dll") == 0 || strcasecmp(suffix, ".exe") == 0);
}

static berth_answer dotnet_resolve(void *state, berth_request *request) {
    if ((request->kind != BERTH_REQUEST_PROGRAM && request->kind != BERTH_REQUEST_LIBRARY) ||
        !has_assembly_suffix(request->name))
        return BERTH_DECLINED;
    return try_each_place(state, request, try_file);
}

/* Collectible code cannot use what was compiled ahead of time, and so starts slowly. `auto`
 * therefore chooses it only if the unload matters. */
static berth_answer dotnet_run(void *state, berth_launch *launch) {
    const struct options *options = state;
    struct installation installation;
    if (!installation_find(options->root, &installation))
        return launch->fail(launch, "%s", installation.problem);
    bool unload_matters = !(launch->flags & BERTH_LAUNCH_FINAL);
    return program_run(launch, &installation,
                       options->collectible == CHOICE_AUTO ? unload_matters
                                                           : options->collectible == CHOICE_YES);
}

static berth_answer dotnet_load(void *state, berth_launch *launch) {
    const struct options *options = state;
    struct installation installation;
    if (!installation_find(options->root, &installation))
        return launch->fail(launch, "%s", installation.problem);
    return library_load(launch, &installation, options->collectible != CHOICE_NO);
}

static berth_answer dotnet_symbol(void *state, berth_launch *launch, const char *name,
                                  void **address) {
    (void)state;
    return library_symbol(launch, name, address);
}

static const char *dotnet_unload(void *state, berth_launch *launch) {
    (void)state;
    return program_unload(launch);
}

const berth_loader berth_loader_module = {.size = sizeof(berth_loader),
                                          .open = dotnet_open,
                                          .resolve = dotnet_resolve,
                                          .close = free,
                                          .run = dotnet_run,
                                          .unload = dotnet_unload,
                                          .load = dotnet_load,
                                          .symbol = dotnet_symbol};
