/* The loaders that are part of libberth, and the helpers that loaders share. Like any other loader,
 * they reach berth only through berth_loader.h. */
#ifndef BERTH_BUILTIN_H
#define BERTH_BUILTIN_H

#include "berth_loader.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

extern const berth_loader path_loader;
extern const berth_loader source_loader;
extern const berth_loader system_loader;

/* Offers a library's builds for this processor, from the folder's glibc-hwcaps, as ld.so would. */
berth_answer offer_hwcaps(berth_request *request, const char *folder, const char *name,
                          const char *rule);

/* Whether a file's first line is a #! line that runs berth, which marks it as C source. */
bool is_berth_line(const char *line);
/* Calls `try_file` with the request's path, or with its name in each folder of the search path,
 * until it answers something other than BERTH_DECLINED. */
static inline berth_answer
try_each_place(void *state, berth_request *request,
               berth_answer (*try_file)(void *state, berth_request *request, const char *path)) {
    if (strchr(request->name, '/'))
        return try_file(state, request, request->name);
    berth_answer answer = BERTH_DECLINED;
    const char *folder = NULL;
    char path[PATH_MAX];
    for (size_t i = 0;
         answer == BERTH_DECLINED && (folder = request->folder(request, BERTH_FOLDERS_SEARCH, i));
         i++)
        if (snprintf(path, sizeof path, "%s/%s", folder, request->name) < PATH_MAX)
            answer = try_file(state, request, path);
    return answer;
}

#endif
