/* Reading the cache that ldconfig writes, in the format of glibc 2.32 and later. */
#include "system.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAGIC "glibc-ld.so.cache1.1"
#define OLD_MAGIC "ld.so-1.7.0"
#define EXTENSION_MAGIC 0xeaa42174U

enum {
    THIS_PROCESSOR = BERTH_LD_CACHE_FLAGS,
    HWCAP_NAMES_A_SUBFOLDER = 1 << 30,
    SECTION_HWCAPS = 1,
    OLD_HEADER_SIZE = 16,
    OLD_ENTRY_SIZE = 12
};

struct header {
    char magic[sizeof MAGIC - 1];
    uint32_t count;
    uint32_t strings_size;
    uint32_t flags;
    uint32_t extension;
    uint32_t unused[3];
};

struct library {
    int32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint32_t hwcap_low; /* the index of its subfolder, if it has one */
    uint32_t hwcap_high;
};

struct section {
    uint32_t tag;
    uint32_t flags;
    uint32_t offset;
    uint32_t size;
};

struct cache {
    const char *bytes;
    size_t size;
    size_t start; /* of the header; strings' offsets count from there */
    struct header header;
};

static bool read_at(const struct cache *cache, uint64_t offset, void *out, size_t size) {
    return offset <= cache->size && size <= cache->size - offset &&
           memcpy(out, cache->bytes + offset, size);
}

static const char *string_at(const struct cache *cache, uint32_t offset) {
    size_t at = cache->start + offset;
    return at < cache->size && memchr(cache->bytes + at, '\0', cache->size - at) ? cache->bytes + at
                                                                                 : "";
}

/* `ldconfig -c compat` puts a table in the old format first. */
static bool read_header(struct cache *cache) {
    uint32_t old_count = 0;
    if (read_at(cache, OLD_HEADER_SIZE - sizeof old_count, &old_count, sizeof old_count) &&
        memcmp(cache->bytes, OLD_MAGIC, strlen(OLD_MAGIC)) == 0)
        cache->start = (OLD_HEADER_SIZE + (size_t)old_count * OLD_ENTRY_SIZE + 7) & ~(size_t)7;
    return read_at(cache, cache->start, &cache->header, sizeof cache->header) &&
           memcmp(cache->header.magic, MAGIC, strlen(MAGIC)) == 0;
}

static const char *subfolder_of(const struct cache *cache, uint32_t index) {
    uint32_t heading[2]; /* the magic number, and the count of sections */
    struct section section;
    uint32_t name = 0;
    uint64_t at = cache->header.extension;
    if (!read_at(cache, at, heading, sizeof heading) || heading[0] != EXTENSION_MAGIC)
        return "";
    for (at += sizeof heading; heading[1]-- && read_at(cache, at, &section, sizeof section);
         at += sizeof section)
        if (section.tag == SECTION_HWCAPS && index < section.size / sizeof name &&
            read_at(cache, section.offset + index * sizeof name, &name, sizeof name))
            return string_at(cache, name);
    return "";
}

/* Ranks an entry by the place of its subfolder in `hwcaps`; lower is better. A plain build comes
 * after all of those, and SIZE_MAX is unusable. */
static size_t rank_of(const struct cache *cache, const struct library *library,
                      const char *const *hwcaps) {
    if (!library->hwcap_low && !library->hwcap_high)
        return SIZE_MAX - 1;
    if (!(library->hwcap_high & HWCAP_NAMES_A_SUBFOLDER))
        return SIZE_MAX;
    const char *subfolder = subfolder_of(cache, library->hwcap_low);
    for (size_t rank = 0; hwcaps[rank]; rank++)
        if (strcmp(hwcaps[rank], subfolder) == 0)
            return rank;
    return SIZE_MAX;
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static uint32_t read_number(const char **at) {
    uint32_t number = 0;
    for (; is_digit(**at); ++*at)
        number = number * 10 + (uint32_t)(**at - '0');
    return number;
}

/* ldconfig's order: runs of digits compare as numbers, and are greater than other characters. */
static int compare_names(const char *a, const char *b) {
    while (*a) {
        if (is_digit(*a) != is_digit(*b))
            return is_digit(*a) ? 1 : -1;
        if (!is_digit(*a) && *a != *b)
            break;
        if (!is_digit(*a)) {
            a++, b++;
            continue;
        }
        uint32_t difference = read_number(&a) - read_number(&b);
        if (difference)
            return difference > INT32_MAX ? -1 : 1;
    }
    return *a - *b;
}

static bool read_library(const struct cache *cache, uint64_t index, struct library *library) {
    return index < cache->header.count &&
           read_at(cache, cache->start + sizeof cache->header + index * sizeof *library, library,
                   sizeof *library);
}

/* The entries are sorted by descending name. Gives the first that is not greater than `name`. */
static uint32_t first_candidate(const struct cache *cache, const char *name) {
    uint32_t low = 0;
    struct library library;
    for (uint32_t high = cache->header.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (read_library(cache, middle, &library) &&
            compare_names(string_at(cache, library.name), name) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *ld_cache_find(const void *bytes, size_t size, const char *name,
                          const char *const *hwcaps) {
    struct cache cache = {.bytes = bytes, .size = size};
    if (!read_header(&cache))
        return NULL;
    const char *best = "";
    size_t best_rank = SIZE_MAX;
    struct library library;
    for (uint32_t i = first_candidate(&cache, name);
         read_library(&cache, i, &library) && !compare_names(string_at(&cache, library.name), name);
         i++) {
        size_t rank =
            library.flags == THIS_PROCESSOR ? rank_of(&cache, &library, hwcaps) : SIZE_MAX;
        if (rank < best_rank) {
            best = string_at(&cache, library.path);
            best_rank = rank;
        }
    }
    return *best ? best : NULL;
}
