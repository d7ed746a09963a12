/* The system loader: finds libraries where ld.so would, and programs where a shell would. */
#include "system.h"

#include "builtin.h"
#include "hwcaps.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_FOLDERS "/" BERTH_SYSTEM_LIB ":/usr/" BERTH_SYSTEM_LIB ":/lib:/usr/lib"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

struct rule {
    const char *name;
    bool quiet; /* files that are absent are not worth listing */
};

/* Only these errors mean that a file is absent. After any other, passing over the path could find
 * another library of the same name. */
static bool is_absent(berth_request *request, const char *path) {
    request->depend(request, path);
    return access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES ||
                                       errno == ELOOP || errno == ENAMETOOLONG);
}

static berth_answer offer_in(berth_request *request, const char *folder, const char *name,
                             struct rule rule) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX ||
        (rule.quiet && is_absent(request, path)))
        return BERTH_DECLINED;
    return request->offer_path(request, path, rule.name);
}

berth_answer offer_hwcaps(berth_request *request, const char *folder, const char *name,
                          const char *rule) {
    char path[PATH_MAX];
    berth_answer answer = BERTH_DECLINED;
    if (request->kind != BERTH_REQUEST_LIBRARY ||
        snprintf(path, sizeof path, "%s/glibc-hwcaps", folder) >= PATH_MAX ||
        is_absent(request, path))
        return answer;
    for (const char *const *level = hwcaps_supported(); *level && answer == BERTH_DECLINED; level++)
        if (snprintf(path, sizeof path, "%s/glibc-hwcaps/%s", folder, *level) < PATH_MAX)
            answer = offer_in(request, path, name, (struct rule){rule, true});
    return answer;
}

static berth_answer search_folder(berth_request *request, const char *folder, struct rule rule) {
    berth_answer answer = offer_hwcaps(request, folder, request->name, rule.name);
    return answer == BERTH_DECLINED ? offer_in(request, folder, request->name, rule) : answer;
}

static berth_answer search_linked(berth_request *request, berth_folders list, const char *rule) {
    berth_answer answer = BERTH_DECLINED;
    const char *folder = NULL;
    for (size_t i = 0; answer == BERTH_DECLINED && (folder = request->folder(request, list, i));
         i++)
        answer = search_folder(request, folder, (struct rule){rule, false});
    return answer;
}

/* An empty entry, which others take for the current folder, is skipped. */
static berth_answer search_list(berth_request *request, const char *list, struct rule rule) {
    char folder[PATH_MAX];
    berth_answer answer = BERTH_DECLINED;
    while (answer == BERTH_DECLINED && list && *(list += strspn(list, ":"))) {
        size_t length = strcspn(list, ":");
        if (snprintf(folder, sizeof folder, "%.*s", (int)length, list) < PATH_MAX)
            answer = search_folder(request, folder, rule);
        list += length;
    }
    return answer;
}

/* A cache that is missing, forbidden or empty (EINVAL from mmap) is passed over. Any other failure
 * ends the search, since going on without the cache could find another library. */
static berth_answer search_cache(cache_slot *slot, berth_request *request) {
    request->depend(request, LD_CACHE_FILE);
    struct cache_file *file = cache_file_take(slot);
    if (!file)
        return errno == ENOENT || errno == EACCES || errno == EINVAL
                   ? BERTH_DECLINED
                   : request->fail(request, "cannot read " LD_CACHE_FILE ": %m");
    const char *path =
        ld_cache_find(file->bytes, (size_t)file->status.st_size, request->name, hwcaps_supported());
    berth_answer answer = path ? request->offer_path(request, path, "the cache") : BERTH_DECLINED;
    cache_file_put(slot, file);
    return answer;
}

static berth_answer find_library(cache_slot *slot, berth_request *request) {
    berth_answer answer = search_linked(request, BERTH_FOLDERS_RPATH, "RPATH");
    if (answer == BERTH_DECLINED)
        answer = search_linked(request, BERTH_FOLDERS_LIBRARY_PATH, "LD_LIBRARY_PATH");
    if (answer == BERTH_DECLINED)
        answer = search_linked(request, BERTH_FOLDERS_RUNPATH, "RUNPATH");
    if (answer == BERTH_DECLINED)
        answer = search_cache(slot, request);
    if (answer == BERTH_DECLINED)
        answer = search_list(request, DEFAULT_FOLDERS, (struct rule){"default folder", true});
    return answer == BERTH_DECLINED
               ? request->decline(request, "not in the cache or the default folders")
               : answer;
}

static berth_answer find_program(berth_request *request) {
    const char *path = secure_getenv("PATH");
    berth_answer answer =
        search_list(request, path ? path : DEFAULT_PATH, (struct rule){"PATH", true});
    return answer == BERTH_DECLINED ? request->decline(request, "not in PATH") : answer;
}

static berth_answer system_resolve(void *state, berth_request *request) {
    if (strchr(request->name, '/'))
        return request->offer_path(request, request->name, "named by its path");
    if (request->kind == BERTH_REQUEST_FILE)
        return BERTH_DECLINED;
    return request->kind == BERTH_REQUEST_PROGRAM ? find_program(request)
                                                  : find_library(state, request);
}

static berth_answer system_open(berth_setup *setup, void **state) {
    *state = calloc(1, sizeof(cache_slot));
    return *state ? BERTH_FOUND : setup->fail(setup, "out of memory");
}

static void system_close(void *state) {
    cache_file_put(state, NULL);
    free(state);
}

const berth_loader system_loader = {.size = sizeof(berth_loader),
                                    .open = system_open,
                                    .resolve = system_resolve,
                                    .close = system_close};
