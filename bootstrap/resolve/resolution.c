/* A resolution owns its strings and its references to an object and a loader. This releases
 * them. */
#include "resolution.h"

#include "base/list.h"
#include "base/string_set.h"
#include "container.h"
#include "object/cache.h"

#include <stdlib.h>

bool resolution_is_found(const struct resolution *resolution) {
    return resolution->object || resolution->path || resolution->bytes;
}

void resolution_free(struct resolution *resolution) {
    if (resolution->object) {
        object_loaded(resolution->object);
        object_release(resolution->object);
    }
    if (resolution->runner)
        loader_release(resolution->runner);
    free(resolution->script);
    free(resolution->path);
    free(resolution->bytes);
    free(resolution->loader);
    free(resolution->rule);
    string_set_free(&resolution->tried);
    list_free_with_items(&resolution->attempts);
    *resolution = (struct resolution){0};
}
