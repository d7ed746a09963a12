/* A short cut past libffi. Most functions take and give only integers and pointers, which need none
 * of its sorting into kinds of registers. That wins back part of what a guard costs. */
#ifndef BERTH_RUNTIME_FFI_WORDS_H
#define BERTH_RUNTIME_FFI_WORDS_H

#include <stdbool.h>
#include <stddef.h>

/* How libffi's ffi_type and ffi_cif begin. */
struct value_type {
    size_t size;
    unsigned short alignment;
    unsigned short code;
};

struct signature {
    int convention;
    unsigned argument_count;
    const struct value_type *const *argument_types;
    const struct value_type *result_type;
};

/* Does what ffi_call does. False, with nothing done, for any other kind of signature. */
bool call_with_words(const struct signature *signature, void *target, void *result,
                     void **arguments);

#endif
