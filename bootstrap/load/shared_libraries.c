/* Opens a plan's shared libraries from the files that the loaders chose. glibc would search for
 * their dependencies by itself, so those are opened first, and made known under the names by which
 * they are needed. */
#include "shared_libraries.h"

#include "base/error.h"
#include "base/text.h"
#include "elf/file.h"
#include "image/copies.h"
#include "image/link.h"
#include "image/module.h"
#include "image/shared.h"
#include "object/cache.h"
#include "object/object.h"
#include "resolve/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Opens a library that came as bytes. glibc knows it by its descriptor's path, so the descriptor
 * stays open as long as the library does. */
static berth_status open_bytes(struct module *module) {
    char path[32];
    int file = object_as_file(module->object);
    if (file < 0)
        return fail_system("cannot make a file of %s", module->object->path);
    snprintf(path, sizeof path, "/proc/self/fd/./%d", file);
    berth_status status = shared_open(module->name, path, &module->shared);
    if (status || strcmp(module->shared->path, path) != 0)
        close(file);
    return status;
}

static berth_status open_with_names(struct module *module) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < module->needed_count && !status; i++) {
        const struct shared *needed = module->needed[i]->shared;
        const char *name = elf_needed(module_elf(module), i);
        if (needed && !needed->global && !strchr(name, '/'))
            status = link_name_shared(needed, name);
    }
    if (status)
        return status;
    if (module->object && module->object->from_bytes)
        return open_bytes(module);
    return shared_open(module->name, module->object ? module->object->path : NULL, &module->shared);
}

/* Dependencies first, so that glibc finds them loaded under their sonames. */
static berth_status open_shared(struct plan *plan, struct step *step) {
    struct module *module = step->module;
    berth_status status = BERTH_OK;
    step->opened = true;
    for (size_t i = 0; i < module->needed_count && !status; i++) {
        struct step *below = plan_step_of(plan, module->needed[i]);
        if (below && !below->opened && !below->resolution.by_system)
            status = open_shared(plan, below);
    }
    if (status || module->shared || !(status = open_with_names(module)))
        return status;
    struct text chain = {0};
    module_add_chain(&chain, module->name, module->requester);
    error_set("cannot load %s: %s", chain.failed ? module->name : chain.data, berth_error());
    free(chain.data);
    return status;
}

/* Drops a shared module's object and dependencies, since glibc looks after those from here on. */
static void forget_file(struct step *step) {
    struct module *module = step->module;
    module->needed_count = 0;
    if (!module->object)
        return;
    if (step->loading)
        object_loaded(step->loading);
    object_release(module->object);
    module->object = step->loading = NULL;
}

berth_status plan_open_shared(struct plan *plan) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < plan->steps.count && !status; i++) {
        struct step *step = plan->steps.items[i];
        if (step->module->sharing == BERTH_MODULE_SHARED && !step->indirect && !step->opened)
            status = open_shared(plan, step);
    }
    for (size_t i = 0; i < plan->steps.count && !status; i++) {
        struct step *step = plan->steps.items[i];
        if (step->module->sharing != BERTH_MODULE_SHARED)
            continue;
        forget_file(step);
        status = copies_extend(plan->context, step->module);
    }
    return status;
}
