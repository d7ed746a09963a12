/* Finds the cache's folder by the XDG rules, which ignore a variable that is not an absolute path.
 * The hash multiplies and shifts a 64-bit word at a time. */
#include "user_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *absolute_variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

size_t user_cache_folder(char *path, size_t room) {
    const char *base = absolute_variable("XDG_CACHE_HOME");
    const char *rest = "/berth";
    if (!base) {
        base = absolute_variable("HOME");
        rest = "/.cache/berth";
    }
    if (!base || (size_t)snprintf(path, room, "%s%s", base, rest) >= room)
        return 0;
    return strlen(base);
}

uint64_t hash_add(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        if (size - at < sizeof word)
            memcpy(&word, (const char *)bytes + at, size - at);
        else
            memcpy(&word, (const char *)bytes + at, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    return hash + size;
}
