/* Small helpers that C lacks. */
#ifndef BERTH_MACROS_H
#define BERTH_MACROS_H

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

#endif
