/* libc gets a copy of each name that is never freed. strtok and hsearch become their reentrant
 * variants, with state that belongs to the context. */
#include "registries.h"

#include "base/macros.h"
#include "base/text.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <fmtmsg.h>
#include <search.h>
#include <string.h>
#include <syslog.h>

static void hook_openlog(const char *name, int options, int facility) {
    openlog(name ? text_intern(name) : NULL, options, facility);
}

static int hook_addseverity(int severity, const char *name) {
    const char *copy = name ? text_intern(name) : NULL;
    return name && !copy ? MM_NOTOK : addseverity(severity, copy);
}

/* As in libc, these are not for several threads at once. */
struct registries {
    char *token_position;
    struct hsearch_data search_table;
};

static struct registries *registries_of(struct context *context) {
    return resource_use(context, &registry_resource);
}

static char *hook_strtok(const struct module *caller, char *string, const char *separators) {
    return strtok_r(string, separators, &registries_of(caller->context)->token_position);
}

static void destroy_search_table(struct context *context) {
    hdestroy_r(&registries_of(context)->search_table);
}

const struct resource registry_resource = {RESOURCE_STATE(struct registries),
                                           .undo = destroy_search_table};

static int hook_hcreate(const struct module *caller, size_t size) {
    return hcreate_r(size, &registries_of(caller->context)->search_table);
}

static void hook_hdestroy(const struct module *caller) {
    destroy_search_table(caller->context);
}

static ENTRY *hook_hsearch(const struct module *caller, ENTRY item, ACTION action) {
    struct hsearch_data *table = &registries_of(caller->context)->search_table;
    ENTRY *found = NULL;
    if (!table->table)
        return hsearch(item, action); /* in a table that the host has made */
    hsearch_r(item, action, &found, table);
    return found;
}

void registry_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PLAIN("addseverity", hook_addseverity),
        WITH_CALLER("strtok", hook_strtok, .flags = HOOK_YIELDS_TO_PRELOAD | HOOK_LEAVES_NOTHING),
        WITH_CALLER("hcreate", hook_hcreate, .flags = HOOK_YIELDS_TO_PRELOAD | HOOK_LEAVES_NOTHING),
        WITH_CALLER("hdestroy", hook_hdestroy,
                    .flags = HOOK_YIELDS_TO_PRELOAD | HOOK_LEAVES_NOTHING),
        WITH_CALLER("hsearch", hook_hsearch, .flags = HOOK_YIELDS_TO_PRELOAD | HOOK_LEAVES_NOTHING),
        PLAIN("openlog", hook_openlog),
    };
    hooks_add(table, rows, COUNT(rows));
}
