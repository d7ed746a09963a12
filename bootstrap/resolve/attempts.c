/* An attempt is one block, with its strings behind it. The message has a table of the attempts, one
 * line each, with the loader, the path and the reason. */
#include "attempts.h"

#include "base/error.h"
#include "base/list.h"
#include "base/paths.h"
#include "base/string_set.h"
#include "base/text.h"
#include "context/context.h"
#include "context/runtime.h"
#include "image/module.h"
#include "resolution.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A longer path does not widen its column of the table. */
    WIDEST_PATH = 48
};

bool attempts_add(struct resolution *resolution, const char *loader, const char *path,
                  const char *reason) {
    berth_attempt *attempt =
        malloc(sizeof *attempt + strlen(loader) + strlen(reason) + (path ? strlen(path) : 0) + 3);
    if (!attempt)
        return false;
    char *loader_copy = (char *)(attempt + 1);
    char *reason_copy = stpcpy(loader_copy, loader) + 1;
    char *path_copy = stpcpy(reason_copy, reason) + 1;
    stpcpy(path_copy, path ? path : "");
    *attempt = (berth_attempt){sizeof *attempt, loader_copy, path ? path_copy : NULL, reason_copy};
    return list_push_owned(&resolution->attempts, attempt) &&
           (!path || string_set_add(&resolution->tried, attempt->path));
}

static const char *dot_for(const char *path) {
    return strchr(path, '/') ? "" : "./";
}

static void add_table(struct text *text, const struct list *attempts) {
    size_t loader_width = 0;
    size_t path_width = 0;
    for (size_t i = 0; i < attempts->count; i++) {
        const berth_attempt *attempt = attempts->items[i];
        const char *path = attempt->path ? path_for_people(attempt->path) : "/";
        size_t width = strlen(dot_for(path)) + strlen(path);
        path_width = width > path_width && width <= WIDEST_PATH ? width : path_width;
        loader_width =
            strlen(attempt->loader) > loader_width ? strlen(attempt->loader) : loader_width;
    }
    for (size_t i = 0; i < attempts->count; i++) {
        const berth_attempt *attempt = attempts->items[i];
        text_add(text, "\n  %-*s  ", (int)loader_width, attempt->loader);
        if (attempt->path) {
            const char *path = path_for_people(attempt->path);
            text_add(text, "%s%-*s   ", dot_for(path), (int)path_width - (int)strlen(dot_for(path)),
                     path);
        }
        text_add(text, "%s", attempt->reason);
    }
}

berth_status attempts_fail(const struct context *context, const struct query *query,
                           const struct resolution *resolution, berth_status status,
                           const char *cause) {
    struct text text = {0};
    bool searched = status == BERTH_NOT_FOUND && !strchr(query->name, '/');
    text_add(&text, "cannot load ");
    module_add_chain(&text, query->name, query->requester);
    if (cause)
        text_add(&text, ": %s", cause);
    else
        add_table(&text, &resolution->attempts);
    if (!cause && !resolution->attempts.count)
        text_add(&text, ": no loader takes it");
    if (searched && context->runtime->distrust)
        text_add(&text, "\n%s", context->runtime->distrust);
    else if (searched)
        text_add(&text, "\nadd its folder with %s or [search] path",
                 context->runtime->flags & BERTH_RUNTIME_USER_SETTINGS ? "-L"
                                                                       : "berth_context_add_path");
    status = text.failed ? fail_memory() : fail(status, "%s", text.data);
    free(text.data);
    return status;
}
