/* Small macros and helpers for the command and the pack's stub. */
#ifndef BERTH_MACROS_H
#define BERTH_MACROS_H

#include <stddef.h>

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* Marks a large zeroed variable. It gets a section of its own, so that it does not lie between the
 * small variables, which then share a page. */
#define LARGE __attribute__((section(".bss.large")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The length of a list of strings that ends with NULL. */
static inline size_t count_words(const void *list) {
    const char *const *words = list;
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

#endif
