/* A short cut past libffi, for calls to guarded pointers. Most functions take and return only
 * integers and pointers, so libffi need not sort their arguments into kinds of registers. Skipping
 * that wins back part of what the guard costs. */
#ifndef BERTH_RUNTIME_FFI_WORDS_H
#define BERTH_RUNTIME_FFI_WORDS_H

#include <stdbool.h>
#include <stddef.h>

/* The leading members of libffi's ffi_type and ffi_cif. */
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

/* Does what ffi_call does, for up to six integers or pointers and a result that is one of those or
 * void. False, with nothing done, for any other signature. */
bool call_with_words(const struct signature *signature, void *target, void *result,
                     void **arguments);

#endif
