#include "module_list.h"

#include "base/text.h"
#include "context/context.h"
#include "context/modules.h"
#include "glibc/link_maps.h"
#include "image/hook.h"
#include "image/module.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

struct listing {
    const struct context *context;
    struct dl_phdr_info *modules;
    size_t count;
    size_t capacity;
};

/* Other contexts are left out: a collector would scan their data, which may go at any moment. */
static int add_module(struct dl_phdr_info *module, size_t size, void *argument) {
    struct listing *listing = argument;
    const char *name = module->dlpi_name;
    bool is_image =
        listing->count && (!*name || starts_with(name, "/./") || starts_with(name, "/proc/"));
    if (is_image && !context_contains(listing->context, library_range_of(module).start))
        return 0;
    if (listing->count == listing->capacity) {
        struct dl_phdr_info *modules = reallocarray(
            listing->modules, listing->capacity = 2 * listing->count + 16, sizeof *module);
        if (!modules)
            return -1;
        listing->modules = modules;
    }
    memcpy(&listing->modules[listing->count++], module,
           size < sizeof *module ? size : sizeof *module);
    return 0;
}

/* It visits a copy, so that a crash in `visit` leaves the dynamic linker unlocked. */
static int hook_iterate(const struct module *caller,
                        int (*visit)(struct dl_phdr_info *, size_t, void *), void *user) {
    struct listing listing = {caller->context};
    int result = link_maps_iterate(add_module, &listing);
    for (size_t i = 0; result == 0 && i < listing.count; i++)
        result = visit(&listing.modules[i], sizeof *listing.modules, user);
    free(listing.modules);
    return result;
}

const struct hook module_list_hooks[] = {PASSING("dl_iterate_phdr", hook_iterate), {0}};
