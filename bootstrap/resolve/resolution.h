/* What is asked of the chain of loaders, and what comes of it. */
#ifndef BERTH_RESOLVE_RESOLUTION_H
#define BERTH_RESOLVE_RESOLUTION_H

#include "base/list.h"
#include "base/string_set.h"
#include "berth_loader.h"
#include "image/module.h"
#include "loader.h"
#include "object/object.h"

#include <stdbool.h>
#include <stddef.h>

struct query {
    const char *name;
    const struct module *requester;
    berth_request_kind kind;
    const void *bytes; /* from the host, or NULL */
    size_t size;
    bool for_process;     /* for a program: if it turns out to be an executable */
    bool by_host;         /* for a library: a loader may claim it */
    bool only_system;     /* the other loaders are passed over */
    const char *spelling; /* of a path, before it was made absolute; or NULL */
};

/* What the chain came to. One of object, script, runner and (for files) path or bytes is set. */
struct resolution {
    struct object *object; /* accepted; see object_open */
    char *script;          /* its first line, after "#!" */
    struct loader *runner; /* the loader that has claimed it, to run or load it itself */
    char *path;            /* of all but an object */
    void *bytes;
    size_t size;

    /* The name of the loader that has found it, and that loader's words for how. */
    char *loader;
    char *rule;
    /* The system loader has found it, so it would be found without berth too. */
    bool by_system;
    bool saw_a_file;         /* a candidate existed, and was passed over */
    struct list attempts;    /* of berth_attempt */
    struct string_set tried; /* their paths */
};

bool resolution_is_found(const struct resolution *resolution);
void resolution_free(struct resolution *resolution);

#endif
