/* Rebinds a shared library's imports of free, realloc and operator delete to the functions of
 * allocation.h, which take a block of any heap. */
#include "shared_frees.h"

#include "allocation.h"
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "image/module.h"
#include "image/shared.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static bool divert(const struct link_map *map, const struct diversion *diversions, size_t count) {
    lock();
    bool is_diverted = link_map_divert(map, diversions, count);
    unlock();
    return is_diverted;
}

berth_status shared_frees_prepare(void) {
    static const struct diversion diversions[] = {{"free", (any_function)free_any},
                                                  {"realloc", (any_function)realloc_any}};
    static atomic_bool is_done;
    struct link_map *map = NULL;
    if (!is_done)
        is_done = libc_handle() && dlinfo(libc_handle(), RTLD_DI_LINKMAP, &map) == 0 &&
                  divert(map, diversions, COUNT(diversions));
    return is_done ? BERTH_OK : fail_system("cannot divert libc's calls of the allocator");
}

static berth_status divert_with_dependencies(const struct link_map *map) {
    static const struct diversion diversions[] = {
        {"free", (any_function)free_any},
        {"realloc", (any_function)realloc_any},
        {"malloc_usable_size", (any_function)usable_size_any},
        {"_ZdlPv", (any_function)delete_any},
        {"_ZdlPvm", (any_function)delete_any},
        {"_ZdaPv", (any_function)delete_any},
        {"_ZdaPvm", (any_function)delete_any}};
    static struct list done;
    lock();
    bool is_done = list_has(&done, map);
    unlock();
    if (is_done || is_runtime_library(basename(map->l_name)))
        return BERTH_OK;
    if (!divert(map, diversions, COUNT(diversions)) || !locked_push(&done, (void *)map))
        return fail_system("cannot let %s free a contained context's memory", map->l_name);
    berth_status status = BERTH_OK;
    const char *name = NULL;
    for (size_t i = 0; !status && (name = link_map_string(map, DT_NEEDED, i)); i++) {
        struct shared *below = NULL;
        status = shared_find(name, &below);
        status = status || !below ? status : divert_with_dependencies(below->map);
    }
    return status;
}

static berth_status divert_shared(struct context *context, const struct batch *batch) {
    berth_status status = BERTH_OK;
    (void)context;
    for (size_t i = 0; i < batch->job.scope.count && !status; i++) {
        const struct module *module = batch->job.scope.items[i];
        if (module->shared && !module->shared->global && strchr(module->shared->path, '/'))
            status = divert_with_dependencies(module->shared->map);
    }
    return status;
}

const struct resource shared_library_resource = {NO_RESOURCE_STATE, .is_contained = true,
                                                 .linked = divert_shared};
