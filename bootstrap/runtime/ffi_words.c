/* Widens each argument to a 64-bit word, and calls the target as a C function of six words. */
#include "ffi_words.h"

#include "base/macros.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

/* Sets of libffi's FFI_TYPE_* codes, with a bit for each code. The codes are part of its ABI. */
enum {
    VOID = 1 << 0,
    SIGNED = 1 << 1 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 12,
    UNSIGNED = 1 << 5 | 1 << 7 | 1 << 9 | 1 << 11 | 1 << 14, /* the last is a pointer */
    CODES = 16
};

static bool is_among(const struct value_type *type, unsigned codes) {
    return type->code < CODES && codes >> type->code & 1;
}

/* Replaces the bits above the value with its sign, or with zeros. */
static uint64_t widen(uint64_t bits, const struct value_type *type) {
    size_t spare = (sizeof bits - type->size) * CHAR_BIT;
    if (is_among(type, SIGNED))
        return (uint64_t)((int64_t)(bits << spare) >> spare);
    return bits << spare >> spare;
}

static uint64_t read_word(const void *value, const struct value_type *type) {
    switch (type->size) {
    case sizeof(uint8_t):
        return widen(*(const uint8_t *)value, type);
    case sizeof(uint16_t):
        return widen(*(const uint16_t *)value, type);
    case sizeof(uint32_t):
        return widen(*(const uint32_t *)value, type);
    default:
        return *(const uint64_t *)value;
    }
}

/* Every supported processor passes six words in registers, so the target can ignore those that it
 * does not take. The call is variadic in case the target is. */
CALL_PATH bool call_with_words(const struct signature *signature, void *target, void *result,
                               void **arguments) {
    uint64_t words[6] = {0};
    if (signature->argument_count > COUNT(words) ||
        !is_among(signature->result_type, VOID | SIGNED | UNSIGNED))
        return false;
    for (size_t i = 0; i < signature->argument_count; i++) {
        if (!is_among(signature->argument_types[i], SIGNED | UNSIGNED))
            return false;
        words[i] = read_word(arguments[i], signature->argument_types[i]);
    }
    uint64_t word = ((uint64_t(*)(uint64_t, ...))as_function(target))(words[0], words[1], words[2],
                                                                      words[3], words[4], words[5]);
    if (result && !is_among(signature->result_type, VOID)) {
        word = widen(word, signature->result_type);
        memcpy(result, &word, sizeof word);
    }
    return true;
}
