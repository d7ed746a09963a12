/* The reader of ld.so.cache: an answer is a whole string of the file. */
#include "fuzz.h"
#include "system/system.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"libone.so.1", "libone.so.10", "libtwo.so", "z", ""};
    static const char *const levels[] = {"x86-64-v3", "x86-64-v2", NULL};
    for (size_t name = 0; name < sizeof names / sizeof *names; name++)
        for (size_t level = 0; level < sizeof levels / sizeof *levels; level++) {
            const char *path = ld_cache_find(data, size, names[name], levels + level);
            require(!path || (*path && (size_t)(path - (const char *)data) + strlen(path) < size));
            if (path)
                count_accepted();
        }
    return 0;
}
