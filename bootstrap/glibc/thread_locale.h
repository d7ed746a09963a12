/* uselocale at half its cost, for each call into a contained context. It sets the four thread-local
 * variables in which glibc keeps a thread's locale and that locale's tables. */
#ifndef BERTH_GLIBC_THREAD_LOCALE_H
#define BERTH_GLIBC_THREAD_LOCALE_H

#include "machine.h"

#include <locale.h>
#include <stddef.h>

/* From the thread's own address, since libc's thread-local data is static. */
struct locale_offsets {
    ptrdiff_t locale;
    ptrdiff_t classes;
    ptrdiff_t lower;
    ptrdiff_t upper;
};

/* `locale` is 0 if this glibc is not as expected. */
struct locale_offsets thread_locale_find(void);

/* Gives the last one, which for LC_GLOBAL_LOCALE is glibc's own object and serves only for this. */
static inline locale_t thread_locale_exchange(struct locale_offsets at, locale_t locale) {
    char *thread = current_thread();
    locale_t before = *(locale_t *)(thread + at.locale);
    *(locale_t *)(thread + at.locale) = locale;
    *(const unsigned short **)(thread + at.classes) = locale->__ctype_b;
    *(const int **)(thread + at.lower) = locale->__ctype_tolower;
    *(const int **)(thread + at.upper) = locale->__ctype_toupper;
    return before;
}

#endif
