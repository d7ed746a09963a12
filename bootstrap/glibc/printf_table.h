/* Reading what register_printf_specifier has stored, for which glibc has no call. */
#ifndef BERTH_GLIBC_PRINTF_TABLE_H
#define BERTH_GLIBC_PRINTF_TABLE_H

#include <printf.h>

struct printf_conversion {
    printf_function *print;
    printf_arginfo_size_function *describe;
};

/* The functions that are registered for a letter. Both are NULL if it has none, or if this glibc
 * keeps them otherwise than berth expects. */
struct printf_conversion printf_conversion_of(unsigned char letter);

#endif
