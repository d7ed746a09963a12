/* Finds the system calls in x86-64 code, and room for a jump of five bytes at each. The two bytes
 * of `syscall` also occur inside other instructions and in data, so each function that has them is
 * decoded. The targets of jumps are noted too, since none may lie inside the bytes that are
 * replaced. */
#include "arch/system_calls.h"
#include "base/macros.h"
#include "instructions.h"

#include <stdlib.h>
#include <string.h>

enum {
    AROUND = 16, /* a site's `starts` and `targets` begin this many bytes before its call */
    JUMP_SIZE = 5,
    CALL_SIZE = 2
};

struct finder {
    const struct code_map *map;
    struct sites *sites;
};

static uint32_t bit_for(const struct site *site, uint64_t address) {
    uint64_t position = address - site->call + AROUND;
    return position < 2 * AROUND ? 1U << position : 0;
}

static void note_target(struct sites *sites, size_t first, uint64_t target) {
    first = sites_from(sites, first, target < AROUND ? 0 : target - AROUND + 1);
    for (; first < sites->count && sites->items[first].call <= target + AROUND; first++)
        sites->items[first].targets |= bit_for(&sites->items[first], target);
}

/* Notes the targets that a `lea` may stand for. Its address may be a label's, or that of a
 * `switch`'s table of distances from the table itself. The table's length is unknown, so entries
 * count for as long as they lead into the function. */
static void note_table(const struct finder *finder, size_t first, uint64_t table,
                       struct function_range function) {
    note_target(finder->sites, first, table);
    const unsigned char *entry = NULL;
    for (uint64_t at = table; (entry = code_at(finder->map, at, sizeof(int32_t))); at += 4) {
        int32_t distance = 0;
        memcpy(&distance, entry, sizeof distance);
        uint64_t target = table + (uint64_t)(int64_t)distance;
        if (target < function.start || target >= function.end)
            return;
        note_target(finder->sites, first, target);
    }
}

static struct instruction decode_at(const struct code *segment, uint64_t address, uint64_t limit) {
    return instruction_decode(segment->bytes + (address - segment->address), limit - address);
}

/* The second pass over a function, whose sites are those from `first` on. It notes where
 * instructions begin and where jumps lead. */
static void note_flow(const struct finder *finder, const struct code *segment, size_t first,
                      struct function_range function) {
    struct sites *sites = finder->sites;
    size_t near = first;
    for (uint64_t at = function.start; at < function.end;) {
        struct instruction each = decode_at(segment, at, function.limit);
        while (near < sites->count && sites->items[near].call + AROUND <= at)
            near++;
        for (size_t i = near; i < sites->count && sites->items[i].call <= at + AROUND; i++)
            sites->items[i].starts |= bit_for(&sites->items[i], at);
        at += each.size;
        uint64_t target = at + (uint64_t)(int64_t)each.distance;
        if (each.relative_at && each.takes_address)
            note_table(finder, first, target, function);
        else if (!each.relative_at && each.distance)
            note_target(sites, first, target);
    }
}

/* The first pass over a function, which adds its sites. The unwind tables of glibc's clone end
 * before its system call, so decoding goes on past a function's end for as long as the code does.
 * function->end is set to where it has stopped. */
static bool search_function(struct finder *finder, const struct code *segment,
                            struct function_range *function) {
    size_t first = finder->sites->count;
    uint64_t at = function->start;
    for (bool goes_on = true; at < function->limit && (goes_on || at < function->end);) {
        struct instruction each = decode_at(segment, at, function->limit);
        if (!each.size)
            break;
        if (each.flow == FLOW_SYSTEM_CALL && !sites_add(&finder->sites, at + each.size - CALL_SIZE))
            return false;
        at += each.size;
        goes_on = each.flow == FLOW_NEXT || each.flow == FLOW_BRANCH ||
                  each.flow == FLOW_SYSTEM_CALL || (each.flow == FLOW_CALL && at > function->end);
        /* A branch from past the end may lead still further. */
        uint64_t target = at + (uint64_t)(int64_t)each.distance;
        if (each.flow == FLOW_BRANCH && at > function->end && target < function->limit)
            function->end = target >= at ? target + 1 : at;
    }
    function->end = at;
    if (finder->sites->count > first)
        note_flow(finder, segment, first, *function);
    return true;
}

static const unsigned char *next_candidate(const unsigned char *at, const unsigned char *end) {
    while (end - at >= CALL_SIZE && (at = memchr(at + 1, 0x05, (size_t)(end - at - 1))))
        if (at[-1] == 0x0f)
            return at - 1;
    return NULL;
}

static bool search_segment(struct finder *finder, const struct code *segment) {
    uint64_t end = segment->address + segment->size;
    uint64_t done = segment->address;
    for (const unsigned char *at = segment->bytes;
         (at = next_candidate(at, segment->bytes + segment->size)); at++) {
        uint64_t address = segment->address + (uint64_t)(at - segment->bytes);
        struct function_range function = {0};
        if (address >= done)
            function = finder->map->function_before(finder->map->user, address);
        function.limit = function.limit < end ? function.limit : end;
        if (function.start < done || function.start >= function.limit)
            continue;
        if (!search_function(finder, segment, &function))
            return false;
        done = function.end > function.start ? function.end : function.start + 1;
    }
    return true;
}

/* A function's cold part lies elsewhere and jumps back. Any bytes that look like a long jump count
 * as one, since a target too many does no harm. */
static void note_far_jumps(struct sites *sites, const struct code *segment) {
    uint64_t filter[512] = {0}; /* a bit for the 32 bytes around each site, and for their aliases */
    for (const struct site *site = sites->items; site < sites->items + sites->count; site++)
        for (uint64_t at = site->call - AROUND; at <= site->call + AROUND; at += AROUND)
            filter[at / 2048 % COUNT(filter)] |= (uint64_t)1 << (at / 32 % 64);
    const unsigned char *bytes = segment->bytes;
    for (uint64_t i = 1; i + JUMP_SIZE <= segment->size; i++) {
        if (!(bytes[i] == 0xe9) & !((bytes[i - 1] == 0x0f) & (bytes[i] >> 4 == 8)))
            continue;
        int32_t distance = 0;
        memcpy(&distance, bytes + i + 1, sizeof distance);
        uint64_t target = segment->address + i + JUMP_SIZE + (uint64_t)(int64_t)distance;
        if (filter[target / 2048 % COUNT(filter)] >> (target / 32 % 64) & 1)
            note_target(sites, 0, target);
    }
}

/* Whether the instructions in a range can run elsewhere, and are entered only at its start. */
static bool can_move(const struct code_map *map, const struct site *site, uint64_t start,
                     uint64_t end) {
    const unsigned char *bytes = code_at(map, start, end - start);
    uint64_t at = start;
    while (bytes && at < end && (site->starts & bit_for(site, at)) &&
           (at == start || !(site->targets & bit_for(site, at)))) {
        struct instruction each = instruction_decode(bytes + (at - start), end - at);
        bool may_leave = each.flow == FLOW_JUMP || each.flow == FLOW_RETURN;
        if (!each.size || !(each.flow == FLOW_NEXT || each.flow == FLOW_BRANCH ||
                            at == site->call || (may_leave && at + each.size == end)))
            return false;
        at += each.size;
    }
    return at == end;
}

/* Chooses the instructions that the jump will replace. It first tries those before the call, so
 * that the call itself stays where its unwind tables are. Failing that, the call moves too. */
static bool make_room(const struct code_map *map, struct site *site, uint64_t free_from) {
    uint64_t after = site->call + CALL_SIZE;
    for (uint64_t size = JUMP_SIZE; size <= AROUND; size++) {
        site->start = site->call - size;
        site->end = site->call;
        if (site->start >= free_from && !(site->targets & bit_for(site, site->call)) &&
            can_move(map, site, site->start, after))
            return true;
    }
    for (uint64_t size = JUMP_SIZE; size <= AROUND; size++)
        for (site->end = after; site->end - site->call <= size; site->end++) {
            site->start = site->end - size;
            if (site->start >= free_from && can_move(map, site, site->start, site->end))
                return true;
        }
    return false;
}

struct sites *sites_find(const struct code_map *map) {
    struct finder finder = {map, calloc(1, sizeof *finder.sites)};
    const struct code *end = map->segments + map->count;
    for (const struct code *each = map->segments; finder.sites && each < end; each++)
        if (each->is_executable && !search_segment(&finder, each)) {
            free(finder.sites);
            return NULL;
        }
    struct sites *sites = finder.sites;
    for (const struct code *each = map->segments; sites && sites->count && each < end; each++)
        if (each->is_executable)
            note_far_jumps(sites, each);
    for (size_t i = 0; sites && i < sites->count && !sites->misfit; i++)
        if (!make_room(map, &sites->items[i], i ? sites->items[i - 1].end : 0))
            sites->misfit = &sites->items[i];
    return sites;
}

static bool comes_before_call(const unsigned char *base, const struct site *site,
                              const char *opcode, uint64_t size) {
    return (site->starts & bit_for(site, site->call - size)) &&
           memcmp(base + site->call - size, opcode, strlen(opcode)) == 0;
}

long site_number(const unsigned char *base, const struct site *site) {
    int32_t number = -1;
    if (site->targets & bit_for(site, site->call))
        return -1;
    if (comes_before_call(base, site, "\xb8", 5) ||       /* mov $number, %eax */
        comes_before_call(base, site, "\x48\xc7\xc0", 7)) /* mov $number, %rax */
        memcpy(&number, base + site->call - sizeof number, sizeof number);
    return comes_before_call(base, site, "\x31\xc0", 2) ? 0 : number; /* xor %eax, %eax */
}
