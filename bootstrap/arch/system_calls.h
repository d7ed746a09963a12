/* Diverting the system calls that a module makes without libc, as Go's runtime does. Only the two
 * usual ways to write one are recognized, since code cannot be told from data in general. */
#ifndef BERTH_ARCH_SYSTEM_CALLS_H
#define BERTH_ARCH_SYSTEM_CALLS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SYSTEM_CALL_NUMBERS = 512,
    DIVERSION_SIZE = 96
};

/* Takes the call's place. It may run on a very small stack, and is GENERAL_REGISTERS_ONLY. */
struct system_call_handler {
    long (*function)(void *user, long number, const uintptr_t arguments[6]);
    void *user;
};

/* The next place from `code` on that may make a call for which `wanted` is not 0; or NULL. */
const unsigned char *system_call_find(const unsigned char *code, const unsigned char *end,
                                      const unsigned char wanted[SYSTEM_CALL_NUMBERS]);
/* Makes that place jump to `diversion`, which it writes. False if the two lie too far apart. */
bool system_call_divert(unsigned char *place, unsigned char diversion[DIVERSION_SIZE],
                        const unsigned char wanted[SYSTEM_CALL_NUMBERS],
                        const struct system_call_handler *handler);

#endif
