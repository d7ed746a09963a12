/* Reads the environment that the stub was given, and builds the one that it passes on. */
#include "stub.h"

#include <string.h>

const char *variable(const struct stub *stub, const char *name) {
    for (char **entry = stub->environment; *entry; entry++) {
        const char *rest = after(*entry, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

struct words environment_with_room(const struct stub *stub, size_t more) {
    size_t count = count_words(stub->environment);
    char **items = allocate((count + more + 1) * sizeof *items);
    return (struct words){memcpy(items, stub->environment, count * sizeof *items), count};
}

/* The stub's memcmp stops at the first difference, so it never reads past a shorter entry. */
void environment_set(struct words *environment, char *entry) {
    size_t length = (size_t)(strchr(entry, '=') - entry) + 1;
    size_t at = 0;
    while (at < environment->count && memcmp(environment->items[at], entry, length) != 0)
        at++;
    environment->count += at == environment->count;
    environment->items[at] = entry;
}
