/* Builds a closure from berth_context_resolve. It then marks the modules that the root reaches
 * without passing through one that is left to the system. */
#include "closure.h"

#include "excludes.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These must match the system's kernel and its graphics card. */
static const char graphics_drivers[][24] = {
    "libGL.so*",      "libEGL*.so*",  "libGLX*.so*", "libGLES*.so*", "libGLdispatch.so*",
    "libOpenGL.so*",  "libglapi.so*", "libgallium*", "libgbm.so*",   "libdrm*.so*",
    "libvulkan*.so*", "libva.so*",    "libva-*.so*", "libvdpau*",    "libOpenCL.so*",
    "libcuda.so*",    "libnvidia-*",  "*_dri.so"};

struct gathering {
    struct closure closure;
    unsigned depth; /* of the latest module */
};

/* The baseline build of a library in glibc-hwcaps, if it has one. The loaders choose a build for
 * this machine's processor, but the pack may run on an older one. */
static char *baseline_of(const char *path) {
    const char *builds = strstr(path, "/glibc-hwcaps/");
    char *baseline =
        builds ? must_format("%.*s/%s", (int)(builds - path), path, basename(path)) : NULL;
    if (baseline && access(baseline, F_OK) == 0)
        return baseline;
    free(baseline);
    return must(strdup(path));
}

/* The modules come depth first, so the one that needs the next is the latest or lies above that. */
static size_t needer_at(const struct gathering *gathering, unsigned depth) {
    size_t index = gathering->closure.count - 1;
    for (unsigned at = gathering->depth; at >= depth; at--)
        index = gathering->closure.modules[index].needed_by;
    return index;
}

static void add_module(const berth_resolution *found, void *user) {
    struct gathering *gathering = user;
    struct closure *closure = &gathering->closure;
    closure->modules =
        must(reallocarray(closure->modules, closure->count + 1, sizeof *closure->modules));
    struct module *module = &closure->modules[closure->count];
    *module = (struct module){must(strdup(found->name)),
                              found->path ? baseline_of(found->path) : NULL,
                              found->problems[0] ? must(strdup(found->problems[0])) : NULL,
                              .traits = found->traits,
                              .glibc_version = found->glibc_version,
                              .thread_local_size = found->repeated ? 0 : found->thread_local_size,
                              .needed_by = found->depth ? needer_at(gathering, found->depth) : 0,
                              .is_glibcs = found->sharing == BERTH_MODULE_SHARED};
    if (found->bytes)
        buffer_add(&module->bytes, found->bytes, found->byte_count);
    gathering->depth = found->depth;
    closure->count++;
}

bool is_graphics_driver(const char *name) {
    for (size_t i = 0; i < COUNT(graphics_drivers); i++)
        if (fnmatch(graphics_drivers[i], name, 0) == 0)
            return true;
    return false;
}

/* The app's own copy of a driver, or one that is asked for, is taken. */
static bool is_systems_driver(const struct pack *pack, const struct module *module) {
    bool is = is_graphics_driver(module->name);
    for (size_t i = 0; is && i < pack->includes.count; i++)
        is = fnmatch(basename(pack->includes.items[i]), module->name, 0) != 0;
    return is && !(pack->takes_app_folder && module->path && path_below(module->path, pack->root));
}

bool is_left_to_system(const struct pack *pack, const struct module *module) {
    if (module->is_glibcs)
        return !pack->with_libc;
    return is_excluded(pack, basename(module->name), module->path) ||
           is_systems_driver(pack, module);
}

/* Whether any mention of the module's file is wanted. Only a library's first mention lists its
 * dependencies, and a later one may be the only one that is wanted. */
static bool is_file_wanted(const struct closure *closure, const struct module *module) {
    for (const struct module *each = closure->modules; each < closure->modules + closure->count;
         each++)
        if (each->is_wanted && each->path && module->path && strcmp(each->path, module->path) == 0)
            return true;
    return false;
}

bool is_needed_by_wanted(const struct closure *closure, const struct module *module) {
    const struct module *above = &closure->modules[module->needed_by];
    return above->is_wanted || is_file_wanted(closure, above);
}

static void mark_wanted(const struct pack *pack, struct closure *closure) {
    closure->modules[0].is_wanted = true;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (struct module *each = closure->modules; each < closure->modules + closure->count;
             each++) {
            if (!each->is_wanted && is_needed_by_wanted(closure, each) &&
                !is_left_to_system(pack, each))
                has_changed = each->is_wanted = true;
        }
    }
}

struct closure closure_of(const struct pack *pack, const char *name, bool is_program) {
    struct gathering gathering = {0};
    berth_status status = berth_context_resolve(
        pack->context, name, BERTH_RESOLVE_DEPENDENCIES | (is_program ? BERTH_RESOLVE_PROGRAM : 0),
        add_module, &gathering);
    if (!gathering.closure.count)
        give_up(exit_status_for(status), "%s", berth_error());
    gathering.closure.status = status;
    mark_wanted(pack, &gathering.closure);
    return gathering.closure;
}

void closure_free(struct closure *closure) {
    for (struct module *each = closure->modules; each < closure->modules + closure->count; each++) {
        free(each->name);
        free(each->path);
        free(each->problem);
        free(each->bytes.bytes);
    }
    free(closure->modules);
}
