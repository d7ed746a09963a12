/* uselocale at half its cost, for each call into a contained context. It sets the four thread-local
 * variables in which glibc keeps a thread's locale and that locale's tables. */
#ifndef BERTH_GLIBC_THREAD_LOCALE_H
#define BERTH_GLIBC_THREAD_LOCALE_H

#include <locale.h>
#include <stdbool.h>

/* False if this glibc is not as expected. */
bool thread_locale_prepare(void);
/* Gives the last one, which for LC_GLOBAL_LOCALE is glibc's own object and serves only for this. */
locale_t thread_locale_exchange(locale_t locale);

#endif
