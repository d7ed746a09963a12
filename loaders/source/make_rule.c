/* Reading the headers of a compilation from the make rule, "TARGET: FILE FILE \", that gcc, clang
 * and tcc write for -MD. */
#include "source.h"

#include <limits.h>
#include <string.h>

static bool is_continuation(const char *at) {
    return at[0] == '\\' && at[1] == '\n';
}

static bool ends_word(const char *at, bool whole_lines) {
    if (!*at || *at == '\n' || is_continuation(at))
        return true;
    return *at == ' ' && (!whole_lines || is_continuation(at + 1));
}

/* Before a blank, backslashes are doubled, and one more escapes the blank. */
static bool is_escape(const char *at) {
    if (at[0] != '\\')
        return at[0] == '$' && at[1] == '$';
    char after = at[strspn(at, "\\")];
    return at[1] == '#' || after == ' ' || after == '\t';
}

static const char *read_word(const char *at, bool unescaped, struct words *files) {
    char word[PATH_MAX];
    size_t length = 0;
    for (; !ends_word(at, unescaped); at++) {
        if (!unescaped && is_escape(at))
            at++;
        if (length < sizeof word)
            word[length++] = *at;
    }
    files->failed |= length == sizeof word;
    words_add(files, "%.*s", (int)length, word);
    return at;
}

/* tcc puts each file on a line of its own, after two spaces, and escapes nothing. */
void make_rule_read(const char *rule, struct words *files) {
    const char *at = strchr(rule, ':');
    while (at && at[1] && !strchr(" \n", at[1]))
        at = strchr(at + 1, ':');
    files->failed |= !at;
    if (!at)
        return;
    bool unescaped = strncmp(at, ": \\\n  ", 6) == 0 && !strstr(at, "\\ ");
    for (at++; *at && *at != '\n';)
        if (*at == ' ' || is_continuation(at))
            at += *at == ' ' ? 1 : 2;
        else
            at = read_word(at, unescaped, files);
}
