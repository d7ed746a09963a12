/* Walks the dependencies of each shared library, through glibc's link maps if it is open and
 * through the plan if not. A dependency has a **twin** if a private module answers to its name.
 * Only pairs of which the plan adds one side are reported. */
#include "twins.h"

#include "base/list.h"
#include "base/paths.h"
#include "base/text.h"
#include "context/context.h"
#include "context/events.h"
#include "context/modules.h"
#include "elf/file.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "image/module.h"
#include "resolve/plan.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct search {
    const struct plan *plan;
    const struct module *shared;
    bool is_new; /* the plan adds it */
    struct list seen;
};

static bool is_private_named(const struct module *module, const char *name) {
    return module->sharing == BERTH_MODULE_PRIVATE && module_answers_to(module, name);
}

static bool has_twin(const struct search *search, const char *name) {
    for (size_t i = 0; i < search->plan->steps.count; i++)
        if (is_private_named(((struct step *)search->plan->steps.items[i])->module, name))
            return true;
    const struct module *earlier =
        search->is_new ? context_find_module(search->plan->context, name) : NULL;
    return earlier && is_private_named(earlier, name);
}

/* Warns if the name has a private twin. True if its own dependencies have yet to be checked. */
static bool check_dependency(struct search *search, const char *name) {
    const struct context *context = search->plan->context;
    for (size_t i = 0; i < search->seen.count; i++)
        if (strcmp(search->seen.items[i], name) == 0)
            return false;
    if (is_runtime_library(name) || !list_push(&search->seen, (void *)name))
        return false;
    char *text =
        has_twin(search, name)
            ? text_format("the shared %s depends on %s, which this context also loads privately, "
                          "so the two use different copies; add 'share = %s' under [search]",
                          path_for_people(search->shared->name), name, name)
            : NULL;
    if (text)
        runtime_tell(context->runtime, context, BERTH_EVENT_NOTICE, text, 0);
    free(text);
    return true;
}

static void check_open(struct search *search, const struct link_map *map) {
    const char *name = NULL;
    for (size_t i = 0; (name = link_map_string(map, DT_NEEDED, i)); i++) {
        struct link_map *below = NULL;
        void *handle =
            check_dependency(search, name) ? host_dlopen(name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &below) == 0)
            check_open(search, below);
        if (handle)
            host_dlclose(handle);
    }
}

static void check_planned(struct search *search, const struct module *module) {
    if (module->shared)
        check_open(search, module->shared->map);
    for (size_t i = 0; !module->shared && i < module->needed_count; i++)
        if (check_dependency(search, elf_needed(module_elf(module), i)))
            check_planned(search, module->needed[i]);
}

static void check_library(const struct plan *plan, const struct module *module, bool is_new) {
    struct search search = {plan, module, is_new};
    if (module->sharing == BERTH_MODULE_SHARED && !is_runtime_library(module->name))
        check_planned(&search, module);
    list_free(&search.seen);
}

void plan_warn_of_twins(const struct plan *plan) {
    if (!runtime_wants(plan->context->runtime, BERTH_EVENT_NOTICE) || !plan->steps.count)
        return;
    FOR_EACH_MODULE (module, plan->context)
        check_library(plan, module, false);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = plan->steps.items[i];
        if (!step->indirect)
            check_library(plan, step->module, true);
    }
}
