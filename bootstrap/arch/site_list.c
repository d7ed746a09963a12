/* The parts of the search for system calls that all processors share: reading a code_map, and the
 * sorted list of sites. Each processor's sites.c has the rest. */
#include "system_calls.h"

#include <stdlib.h>

const unsigned char *code_at(const struct code_map *map, uint64_t address, size_t size) {
    for (const struct code *each = map->segments; each < map->segments + map->count; each++)
        if (address - each->address < each->size && size <= each->size - (address - each->address))
            return each->bytes + (address - each->address);
    return NULL;
}

/* The list does not store its capacity. It is full when its count is a power of two from FIRST_ROOM
 * up. */
bool sites_add(struct sites **sites, uint64_t call) {
    enum {
        FIRST_ROOM = 16
    };
    size_t count = (*sites)->count;
    if (!count || (count >= FIRST_ROOM && !(count & (count - 1)))) {
        size_t room = count ? 2 * count : FIRST_ROOM;
        struct sites *grown = realloc(*sites, sizeof *grown + room * sizeof *grown->items);
        if (!grown)
            return false;
        *sites = grown;
    }
    (*sites)->items[(*sites)->count++] = (struct site){call};
    return true;
}

size_t sites_from(const struct sites *sites, size_t first, uint64_t address) {
    for (size_t high = sites->count; first < high;)
        if (sites->items[(first + high) / 2].call < address)
            first = (first + high) / 2 + 1;
        else
            high = (first + high) / 2;
    return first;
}
