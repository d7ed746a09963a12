/* Splitting a command into words. No shell is involved: quotes group, and nothing escapes. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

/* Expands the ~ or the $NAME with which a path begins. */
static bool write_start(const struct config *config, const char **text, FILE *out, char **error) {
    char name[CONFIG_MAX_NAME] = "HOME";
    char braced[CONFIG_MAX_NAME + 3];
    size_t length = strncmp(*text, "~/", 2) == 0 ? 1 : habits_path_variable(config, *text, name);
    if (!length)
        return true;
    *text += length;
    snprintf(braced, sizeof braced, "${%s}", name);
    return config_expand_next(config, &(const char *){braced}, out, error);
}

/* Writes one word and its NUL. Variables are expanded only if there is a config. */
static bool write_word(const struct config *config, const char **text, FILE *out, char **error) {
    char quote = 0;
    if (config && !write_start(config, text, out, error))
        return false;
    while (**text && (quote || !strchr(BLANKS, **text))) {
        if (quote ? **text == quote : **text == '"' || **text == '\'') {
            quote = (char)(quote ? 0 : **text);
            ++*text;
        } else if (config ? !config_expand_next(config, text, out, error)
                          : fputc(*(*text)++, out) == EOF) {
            return false;
        }
    }
    if (quote)
        return config_format_error(error, "the quote %c is not closed", quote);
    return fputc('\0', out) != EOF;
}

/* One block: the pointers, then the strings. */
static char **pack(const char *strings, size_t size, size_t count) {
    char **words = malloc((count + 1) * sizeof *words + size);
    if (!words)
        return NULL;
    char *next = memcpy(words + count + 1, strings, size);
    for (size_t i = 0; i < count; i++) {
        words[i] = next;
        next += strlen(next) + 1;
    }
    words[count] = NULL;
    return words;
}

char **config_split(const struct config *config, const char *text, char **error) {
    char *strings = NULL;
    size_t size = 0;
    size_t count = 0;
    *error = NULL;
    FILE *out = open_memstream(&strings, &size);
    if (!out)
        return NULL;
    bool written = true;
    for (; written && *(text += strspn(text, BLANKS)); count++)
        written = write_word(config, &text, out, error);
    char **words = fclose(out) == 0 && written && strings ? pack(strings, size, count) : NULL;
    free(strings);
    return words;
}
