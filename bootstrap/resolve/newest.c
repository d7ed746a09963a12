/* Searches twice, the second time with the system loader alone, and compares the symbol versions
 * that the two files define. */
#include "newest.h"

#include "attempts.h"
#include "base/error.h"
#include "base/text.h"
#include "berth_loader.h"
#include "config.h"
#include "context/context.h"
#include "context/runtime.h"
#include "elf/symbols.h"
#include "object/object.h"
#include "request.h"
#include "resolution.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool wants_newest(const struct context *context, const char *name) {
    const struct setting *pattern = NULL;
    for (size_t i = 0; (pattern = config_find(&context->runtime->config, "search", "newest", i));
         i++)
        if (fnmatch(pattern->value, name, 0) == 0)
            return true;
    return false;
}

/* A library only ever gains symbol versions. If each copy has some that the other lacks, neither is
 * newer, and the app's is used. */
static bool is_newer(const struct object *one, const struct object *other) {
    return elf_has_versions_of(&one->elf, &other->elf) &&
           !elf_has_versions_of(&other->elf, &one->elf);
}

static berth_status take_systems(struct resolution *apps, struct resolution *systems) {
    char *rule = text_format("%s, the newest", systems->rule);
    if (!rule ||
        !attempts_add(systems, apps->loader, apps->object->path, "it has older versions")) {
        free(rule);
        return fail_memory();
    }
    struct resolution passed = *apps;
    free(systems->rule);
    *apps = *systems;
    *systems = passed;
    apps->rule = rule;
    apps->by_system = false; /* ld.so by itself might find the app's copy */
    return BERTH_OK;
}

/* The system is asked with no requester, whose RUNPATH would lead back to the app's copy. */
berth_status resolve_newest(struct context *context, const struct query *query,
                            struct resolution *out) {
    berth_status status = resolve(context, query, out);
    if (status || query->kind != BERTH_REQUEST_LIBRARY || query->bytes || !out->object ||
        strchr(query->name, '/') || !wants_newest(context, query->name))
        return status;
    struct resolution systems = {0};
    struct query again = {query->name, .for_process = query->for_process, .only_system = true};
    status = resolve(context, &again, &systems);
    if (!status && is_newer(systems.object, out->object))
        status = take_systems(out, &systems);
    resolution_free(&systems);
    return status == BERTH_LIMIT ? status : BERTH_OK;
}
