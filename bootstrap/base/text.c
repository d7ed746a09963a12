/* Formats strings with vasprintf, and keeps the interned ones in one set for the whole process. */
#include "text.h"

#include "lock.h"
#include "macros.h"
#include "string_set.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void PRINTF(2, 0) text_add_list(struct text *text, const char *format, va_list arguments) {
    char *part = NULL;
    int length = text->failed ? -1 : vasprintf(&part, format, arguments);
    if (length < 0) {
        text->failed = true;
        return;
    }
    char *grown = realloc(text->data, text->length + (size_t)length + 1);
    if (grown) {
        memcpy(grown + text->length, part, (size_t)length + 1);
        text->data = grown;
        text->length += (size_t)length;
    }
    text->failed = !grown;
    free(part);
}

void text_add(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

char *text_finish(struct text *text) {
    char *data = text->data;
    bool failed = text->failed;
    *text = (struct text){0};
    if (!failed)
        return data ? data : strdup("");
    free(data);
    return NULL;
}

void text_replace(char **string, const char *format, va_list arguments) {
    char *fresh = NULL;
    int length = vasprintf(&fresh, format, arguments);
    free(*string);
    *string = length < 0 ? NULL : fresh;
}

char *text_format(const char *format, ...) {
    char *string = NULL;
    va_list arguments;
    va_start(arguments, format);
    text_replace(&string, format, arguments);
    va_end(arguments);
    return string;
}

const char *text_intern(const char *string) {
    static struct string_set interned;
    char *copy = strdup(string);
    lock();
    const char *kept = copy ? string_set_add(&interned, copy) : NULL;
    unlock();
    if (kept != copy)
        free(copy);
    return kept; /* NOLINT(clang-analyzer-unix.Malloc): the set has the copy */
}
