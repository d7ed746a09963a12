/* Small helpers that C lacks. */
#ifndef BERTH_MACROS_H
#define BERTH_MACROS_H

#include <stddef.h>

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* For a large zeroed variable. It is kept from between the small ones, which then share a page. */
#define LARGE __attribute__((section(".bss.large")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Of a list of strings that ends with NULL. */
static inline size_t count_words(const void *list) {
    const char *const *words = list;
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

#endif
