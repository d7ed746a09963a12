/* What people type into berth.ini out of a shell's habit. berth has no shell, and its variables are
 * written ${NAME}. So these forms either do what was clearly meant, or get a message. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
#define BLANKS " \t\r\n"

size_t habits_bare_name(const char *text, char name[CONFIG_MAX_NAME]) {
    if (text[0] != '$' || !text[1] || !strchr(LETTERS, text[1]))
        return 0;
    size_t length = strspn(text + 1, LETTERS "0123456789");
    if (length >= CONFIG_MAX_NAME)
        return 0;
    *(char *)mempcpy(name, text + 1, length) = '\0';
    return length + 1;
}

/* ld.so expands these itself, in LD_LIBRARY_PATH and in a linker's flags. */
static bool is_linkers_token(const char *name) {
    return !strcmp(name, "ORIGIN") || !strcmp(name, "LIB") || !strcmp(name, "PLATFORM");
}

size_t habits_path_variable(const struct config *config, const char *text,
                            char name[CONFIG_MAX_NAME]) {
    size_t length = habits_bare_name(text, name);
    bool begins_path = length && text[length] == '/';
    return begins_path && !is_linkers_token(name) && config_has_variable(config, name) ? length : 0;
}

/* Drops an unset variable from a list such as bin:$PATH, together with one colon beside it. An
 * empty entry would mean the current folder. Gives where to go on. */
static const char *leave_out(const char *rest, FILE *out, bool follows_colon) {
    if (*rest == ':')
        return rest + 1;
    if (follows_colon)
        fseek(out, -1, SEEK_CUR);
    return rest;
}

/* Writes what the text at `at` means, and gives where to go on. */
static const char *write_meaning(struct config *config, const struct setting *setting,
                                 const char *at, FILE *out) {
    char name[CONFIG_MAX_NAME];
    /* The start of the value counts as an opening quote, since a path may begin after either. */
    char before = (char)(at > setting->raw ? at[-1] : '"');
    size_t length = before == '$' || before == '\\' ? 0 : habits_bare_name(at, name);
    bool is_itself = length && strcmp(name, setting->key) == 0;
    if (is_itself && !config_has_variable(config, name))
        return leave_out(at + length, out, before == ':');
    if (is_itself || (strchr(":\"", before) && habits_path_variable(config, at, name))) {
        fprintf(out, "${%s}", name);
        return at + length;
    }
    if (length && !is_linkers_token(name) && config_has_variable(config, name))
        config_notice(config, setting,
                      "$%s stays as it is; write ${%s} for its value, or put the text in single "
                      "quotes",
                      name, name);
    fputc(*at, out);
    return at + 1;
}

char *habits_in_environment(struct config *config, const struct setting *setting) {
    char *text = NULL;
    size_t size = 0;
    if (setting->raw[0] == '\'' || !strchr(setting->raw, '$'))
        return strdup(setting->raw);
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    for (const char *at = setting->raw; *at;)
        at = write_meaning(config, setting, at, out);
    bool is_whole = fputc('\0', out) != EOF && !ferror(out);
    if (fclose(out) == 0 && is_whole)
        return text;
    free(text);
    return NULL;
}

const char *habits_skip_group(const char *at) {
    const char *end = NULL;
    if (*at == '"' || *at == '\'')
        end = strchr(at + 1, *at);
    else if (at[0] == '$' && at[1] == '{' && (end = config_variable_end(at)))
        end--;
    return end ? end + 1 : at + 1;
}

/* Whether the character at `at` is a ; or & that would end a command in a shell. Inside an option's
 * value, as in -DLIST=a;b or ?a=1&b=2, both are ordinary characters. So is a semicolon with no
 * second command after it. */
static bool ends_command(const char *word, const char *at) {
    if (*at != ';' && *at != '&')
        return false;
    if (*at == ';' && !at[1 + strspn(at + 1, BLANKS)])
        return false;
    return !at[1] || strchr(BLANKS, at[1]) || !memchr(word, '=', (size_t)(at - word));
}

const char *config_shell_operator(const char *command) {
    const char *word = command;
    for (const char *at = command; *at; at = habits_skip_group(at)) {
        if (strchr(BLANKS, *at))
            word = at + 1;
        else if (*at == '|' || *at == '>' || (*at == '<' && at == word) ||
                 strncmp(at, "&&", 2) == 0 || ends_command(word, at))
            return at;
    }
    return NULL;
}
