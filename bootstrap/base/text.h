/* Building strings on the heap, and comparing strings. */
#ifndef BERTH_BASE_TEXT_H
#define BERTH_BASE_TEXT_H

#include "macros.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* A growing string; a zeroed one is empty. Once memory has run out, it stays failed and further
 * adding does nothing. So only the result of text_finish needs a check. */
struct text {
    char *data;
    size_t length;
    bool failed;
};

void text_add(struct text *text, const char *format, ...) PRINTF(2, 3);
/* Ends the text: its string, which the caller frees, or NULL if it failed. */
char *text_finish(struct text *text);
char *text_format(const char *format, ...) PRINTF(1, 2);
/* Frees *string and formats a new one, or NULL, in its place. */
void text_replace(char **string, const char *format, va_list arguments) PRINTF(2, 0);
/* A copy that is never freed, for a pointer that libc will keep. Equal strings share one copy. NULL
 * if memory ran out. It takes the lock. */
const char *text_intern(const char *string);

static inline bool starts_with(const char *string, const char *prefix) {
    return __builtin_strncmp(string, prefix, __builtin_strlen(prefix)) == 0;
}

static inline bool is_one_of(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (name[0] == names[i][0] && __builtin_strcmp(name, names[i]) == 0)
            return true;
    return false;
}

#endif
