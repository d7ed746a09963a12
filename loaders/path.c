/* The path loader: looks in a list of folders, its own or else the search path. */
#include "builtin.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static berth_answer path_open(berth_setup *setup, void **state) {
    size_t count = 0;
    while (setup->value(setup, "path", count))
        count++;
    const char **folders = calloc(count + 1, sizeof *folders);
    if (!folders)
        return setup->fail(setup, "out of memory");
    for (size_t i = 0; i < count; i++)
        folders[i] = setup->path(setup, "path", i);
    *state = folders;
    return BERTH_FOUND;
}

static berth_answer offer(berth_request *request, const char *folder, const char *prefix,
                          const char *suffix, const char *rule) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s%s%s", folder, prefix, request->name, suffix) >= PATH_MAX)
        return request->decline(request, "the path in %s would be too long", folder);
    berth_answer answer = offer_hwcaps(request, folder, path + strlen(folder) + 1, rule);
    return answer == BERTH_DECLINED ? request->offer_path(request, path, rule) : answer;
}

/* Whether the name ends in ".so", or has ".so." as libz.so.1 does. */
static int has_library_suffix(const char *name) {
    const char *suffix = strstr(name, ".so");
    while (suffix && suffix[3] && suffix[3] != '.')
        suffix = strstr(suffix + 1, ".so");
    return suffix != NULL;
}

static berth_answer search_folder(berth_request *request, const char *folder, const char *rule) {
    berth_answer answer = offer(request, folder, "", "", rule);
    if (request->kind == BERTH_REQUEST_FILE || has_library_suffix(request->name))
        return answer;
    if (answer == BERTH_DECLINED)
        answer = offer(request, folder, "", ".so", rule);
    return answer == BERTH_DECLINED ? offer(request, folder, "lib", ".so", rule) : answer;
}

static berth_answer path_resolve(void *state, berth_request *request) {
    const char *const *own = state;
    if (strchr(request->name, '/'))
        return request->offer_path(request, request->name, "named by its path");
    berth_answer answer = BERTH_DECLINED;
    for (size_t i = 0; answer == BERTH_DECLINED; i++) {
        const char *folder = own[0] ? own[i] : request->folder(request, BERTH_FOLDERS_SEARCH, i);
        if (!folder)
            break;
        answer = search_folder(request, folder, own[0] ? "its own path" : "search path");
    }
    return answer;
}

const berth_loader path_loader = {
    .size = sizeof(berth_loader), .open = path_open, .resolve = path_resolve, .close = free};
