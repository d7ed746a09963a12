/* Finding the names that a text includes or tests for. A compiler lists the headers that it has
 * read, but not the places where it looked first and found none. */
#include "source.h"

#include <limits.h>
#include <string.h>

#define KEYWORD "include"

/* This also matches include_next and __has_include. A match in a comment only adds a needless
 * check. */
const char *includes_next(const char *text, const char *end, struct include *out) {
    while ((text = memmem(text, (size_t)(end - text), KEYWORD, strlen(KEYWORD)))) {
        for (text += strlen(KEYWORD); text < end && *text && strchr("_next( \t", *text);)
            text++;
        if (text == end || (*text != '"' && *text != '<'))
            continue;
        out->quoted = *text++ == '"';
        size_t room = (size_t)(end - text) < PATH_MAX ? (size_t)(end - text) : PATH_MAX;
        const char *closing = memchr(text, out->quoted ? '"' : '>', room);
        if (closing && closing > text && !memchr(text, '\n', (size_t)(closing - text))) {
            *(char *)mempcpy(out->name, text, (size_t)(closing - text)) = '\0';
            return closing + 1;
        }
    }
    return NULL;
}

/* The assembler takes its directives in any letter case. strncasecmp would follow the host's
 * locale, and in a Turkish one "I" is not "i". */
static bool begins_with_word(const char *text, const char *end, const char *word) {
    for (; *word && text < end; text++, word++)
        if (*text != *word && !(*text >= 'A' && *text <= 'Z' && *text - 'A' + 'a' == *word))
            return false;
    return !*word;
}

static const char *find_directive(const char *text, const char *end) {
    static const char *const words[] = {"incbin", ".include"};
    for (; text < end; text++)
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            if (begins_with_word(text, end, words[i]))
                return text;
    return NULL;
}

/* The file's name can be read only if it is written \"NAME\" inside a single C string. */
const char *embedded_next(const char *text, const char *end, struct embedded *out) {
    const char *directive = find_directive(text, end);
    if (!directive)
        return NULL;
    const char *at = directive + strlen(*directive == '.' ? ".include" : "incbin");
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    const char *name = end - at > 2 && memcmp(at, "\\\"", 2) == 0 ? at + 2 : end;
    const char *closing = name;
    while (closing < end && closing - name < PATH_MAX - 1 && !strchr("\\\"\n%", *closing))
        closing++;
    bool is_plain = end - closing >= 2 && memcmp(closing, "\\\"", 2) == 0;
    *(char *)mempcpy(out->name, name, is_plain ? (size_t)(closing - name) : 0) = '\0';
    out->is_all = is_plain && *directive != '.';
    return at;
}
