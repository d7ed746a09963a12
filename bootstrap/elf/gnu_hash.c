/* Lookups in a DT_GNU_HASH table, which has a Bloom filter, buckets and chains. They check no
 * bounds, since dynamic.c has checked the table. */
#include "gnu_hash.h"

#include "file.h"

struct gnu_hash {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_count; /* a power of two */
    uint32_t filter_shift;
    uint64_t filter[]; /* then the buckets, then a word for each symbol: its hash but for bit 0 */
};

static const uint32_t *buckets_of(const struct gnu_hash *table) {
    return (const uint32_t *)(table->filter + table->filter_count);
}

static uint32_t word_of(const struct gnu_hash *table, size_t symbol) {
    return buckets_of(table)[table->bucket_count + (symbol - table->first_symbol)];
}

uint32_t gnu_hash_of(const char *name) {
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

/* The next symbol in the same bucket, or 0. The lowest bit of a symbol's word marks the last
 * one. */
static size_t after(const struct gnu_hash *table, size_t symbol) {
    return word_of(table, symbol) & 1 ? 0 : symbol + 1;
}

size_t gnu_hash_next(const struct gnu_hash *table, uint32_t hash, size_t previous) {
    size_t symbol =
        previous ? after(table, previous) : buckets_of(table)[hash % table->bucket_count];
    while (symbol && (word_of(table, symbol) | 1) != (hash | 1))
        symbol = after(table, symbol);
    return symbol;
}

/* The Bloom filter has two bits set for each hash. The lowest bit of `hash` may be wrong, so both
 * candidates for the first of those are accepted. */
bool gnu_hash_may_have(const struct gnu_hash *table, uint32_t hash) {
    uint64_t bits = table->filter[hash / 64 & (table->filter_count - 1)];
    bool passes = (bits >> (hash & 62) & 3) &&
                  (!table->filter_shift || bits >> (hash >> table->filter_shift) % 64 & 1);
    return passes && (gnu_hash_next(table, hash & ~1U, 0) || gnu_hash_next(table, hash | 1, 0));
}

bool gnu_hash_of_symbol(const struct elf_table *whole, size_t symbol, uint32_t *hash) {
    const struct gnu_hash *table = whole->data;
    if (!table)
        return false;
    const uint32_t *end = (const uint32_t *)whole->data + whole->size / sizeof *end;
    if (symbol - table->first_symbol >= (size_t)(end - buckets_of(table)) - table->bucket_count)
        return false;
    *hash = word_of(table, symbol);
    return true;
}
