/* Small helpers that C lacks. */
#ifndef BERTH_MACROS_H
#define BERTH_MACROS_H

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* For a large zeroed variable. It is kept from between the small ones, which then share a page. */
#define LARGE __attribute__((section(".bss.large")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

#endif
