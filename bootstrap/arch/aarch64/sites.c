/* Finds the system calls in aarch64 code. All instructions have one size, so any aligned word with
 * the bits of `svc` is a system call unless it is data. Data lies outside all functions, or is
 * loaded as a literal. */
#include "arch/system_calls.h"
#include "encoding.h"

#include <stdlib.h>

/* A site has one bit of `targets` for a jump to its call, and one for a load of it. */
enum {
    IS_JUMPED_TO = 1,
    IS_LOADED = 2
};

static uint32_t instruction_in(const struct code *segment, uint64_t address) {
    return instruction_at(segment->bytes + (address - segment->address));
}

/* The unwind tables of hand-written code may end too soon, so a function counts as going on for as
 * long as its code does. */
static bool is_in_function(const struct code_map *map, const struct code *segment, uint64_t call) {
    struct function_range function = map->function_before(map->user, call);
    if (function.start < segment->address || function.start >= function.end ||
        function.end < segment->address + 4)
        return false;
    for (uint64_t at = function.end - 4; at < call; at += 4)
        if (ends_flow(instruction_in(segment, at)) ||
            reference_of(instruction_in(segment, at)) == REFERS_BY_CALL)
            return false;
    return true;
}

#define FOR_EACH_INSTRUCTION(at, segment)                                                          \
    for (uint64_t(at) = ((segment)->address + 3) & -(uint64_t)4;                                   \
         (segment)->is_executable && (at) - (segment)->address + 4 <= (segment)->size; (at) += 4)

static bool search_segment(struct sites **sites, const struct code_map *map,
                           const struct code *segment) {
    FOR_EACH_INSTRUCTION (at, segment)
        if (instruction_in(segment, at) == SYSTEM_CALL_INSTRUCTION &&
            is_in_function(map, segment, at) && !sites_add(sites, at))
            return false;
    return true;
}

/* Data that looks like a jump counts as one, since a target too many does no harm. A load counts
 * only from within the site's own function, or data that looks like a load could hide a system
 * call. */
static void note_references(struct sites *sites, const struct code_map *map,
                            const struct code *segment) {
    FOR_EACH_INSTRUCTION (at, segment) {
        uint32_t instruction = instruction_in(segment, at);
        uint64_t target = referred_address(instruction, at);
        const unsigned char *bytes = target == at ? NULL : code_at(map, target, 4);
        size_t place = bytes && instruction_at(bytes) == SYSTEM_CALL_INSTRUCTION
                           ? sites_from(sites, 0, target)
                           : sites->count;
        if (place == sites->count || sites->items[place].call != target)
            continue;
        bool is_loaded = reference_of(instruction) == REFERS_BY_LOAD &&
                         map->function_before(map->user, at).start ==
                             map->function_before(map->user, target).start;
        sites->items[place].targets |= is_loaded ? IS_LOADED : IS_JUMPED_TO;
    }
}

/* The call itself stays in its place if it can: that is where its unwind tables are, and where
 * glibc's cancellation looks for it. The jump then replaces the instruction before it. */
static void make_room(const struct code_map *map, struct site *site) {
    const unsigned char *before = code_at(map, site->call - 4, 4);
    bool can_stay = !site->targets && before &&
                    map->function_before(map->user, site->call).start < site->call &&
                    !may_change_flow(instruction_at(before)) &&
                    !ends_flow(instruction_at(before)) &&
                    reference_of(instruction_at(before)) == REFERS_TO_NOTHING;
    site->start = can_stay ? site->call - 4 : site->call;
    site->end = site->start + 4;
}

/* A site that is loaded is data. The return from a signal handler is left alone too, since
 * unwinders recognize it by its two instructions. */
static bool is_wanted(const struct code_map *map, const struct site *site) {
    enum {
        RETURN_FROM_SIGNAL = 139
    };
    return !(site->targets & IS_LOADED) &&
           (site->start == site->call ||
            instruction_at(code_at(map, site->start, 4)) != encode_number(RETURN_FROM_SIGNAL));
}

struct sites *sites_find(const struct code_map *map) {
    struct sites *sites = calloc(1, sizeof *sites);
    const struct code *end = map->segments + map->count;
    for (const struct code *each = map->segments; sites && each < end; each++)
        if (!search_segment(&sites, map, each)) {
            free(sites);
            return NULL;
        }
    if (!sites || !sites->count)
        return sites;
    for (const struct code *each = map->segments; each < end; each++)
        note_references(sites, map, each);
    size_t kept = 0;
    for (struct site *site = sites->items; site < sites->items + sites->count; site++) {
        make_room(map, site);
        if (is_wanted(map, site))
            sites->items[kept++] = *site;
    }
    sites->count = kept;
    return sites;
}

/* The highest bit of the `mov` chooses between x8 and w8, so setting it accepts both. */
long site_number(const unsigned char *base, const struct site *site) {
    uint32_t before = instruction_at(base + site->start) | 1U << 31;
    uint32_t number = before >> 5 & 0xffff;
    return before == encode_number(number) ? (long)number : -1;
}
