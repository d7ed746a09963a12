/* The folders that one `path` setting stands for.
 *
 * A folder that has exactly the typed name always wins. Failing that, the value is read as people
 * mean it: as a list, with $NAME or $ORIGIN, with backslashes, or as a pattern. Otherwise the
 * search would pass over it in silence, and take the system's library. */
#include "internal.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BLANKS " \t"
#define WILDCARDS "*?[{"

/* The expansion of one `path` setting. */
struct reading {
    struct config *config;
    const struct setting *setting;
    size_t index;      /* of the setting that got the latest folder */
    size_t count;      /* of the folders so far */
    bool has_existing; /* one of them exists */
};

static bool take(struct reading *reading, const char *text);

static bool exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0;
}

/* The absolute path that a text gives as it is typed, or NULL after a failure. */
static char *path_of(const struct reading *reading, const char *text) {
    char *value = config_expand_text(reading->config, reading->setting, text);
    char *path = value ? config_absolute_path(reading->setting->folder, value) : NULL;
    if (value && !*value) {
        config_fail_at(reading->config, reading->setting, "'path' has no value");
        free(path);
        path = NULL;
    }
    free(value);
    return path;
}

/* Gives the first folder to the setting itself, and each further one to a copy of the setting. */
static bool add(struct reading *reading, const char *path) {
    struct stat status;
    char *folder = config_absolute_path(NULL, path);
    bool is_there = folder && stat(folder, &status) == 0;
    reading->has_existing |= is_there;
    if (is_there && S_ISREG(status.st_mode)) {
        config_notice(reading->config, reading->setting,
                      "%s is a file, so the whole folder that has it is searched", folder);
        char *slash = strrchr(folder, '/');
        /* The folder of a file in the root keeps its slash. */
        slash[slash == folder] = '\0';
    }
    if (folder && reading->count++ == 0)
        reading->config->settings[reading->index]->value = folder;
    else if (!folder || !config_insert_copy(reading->config, reading->index++, folder))
        return false;
    return true;
}

/* The first of the characters that is outside quotes, variables and a pattern's brackets. */
static const char *find_outside(const char *text, const char *characters) {
    for (const char *at = text; *at; at = habits_skip_group(at)) {
        if (strchr(characters, *at))
            return at;
        const char *closing = *at == '{' || *at == '[' ? strchr(at, *at == '{' ? '}' : ']') : NULL;
        if (closing)
            at = closing;
    }
    return NULL;
}

/* As in a shell, an entry that is only an unset variable adds nothing. */
static bool is_blank_entry(const struct reading *reading, const char *entry) {
    char name[CONFIG_MAX_NAME];
    return !*entry || (habits_bare_name(entry, name) == strlen(entry) &&
                       strcmp(name, "ORIGIN") != 0 && !config_has_variable(reading->config, name));
}

static bool has_bare_variable(const char *text) {
    char name[CONFIG_MAX_NAME];
    for (const char *at = text; (at = strchr(at, '$')); at++)
        if (habits_bare_name(at, name) || strncmp(at, "${ORIGIN}", strlen("${ORIGIN}")) == 0)
            return true;
    return false;
}

static bool may_exist(struct reading *reading, const char *entry) {
    if (has_bare_variable(entry) || find_outside(entry, WILDCARDS))
        return true;
    char *path = path_of(reading, entry);
    bool is_there = path && exists(path);
    free(path);
    return is_there;
}

static bool is_missing(struct reading *reading, const char *entry) {
    return !may_exist(reading, entry);
}

/* Whether `visit` is true for each entry of a list. */
static bool each_entry(struct reading *reading, const char *list, const char *separators,
                       bool (*visit)(struct reading *reading, const char *entry)) {
    bool all = true;
    while (all && *(list += strspn(list, BLANKS))) {
        const char *end = find_outside(list, separators);
        size_t length = end ? (size_t)(end - list) : strlen(list);
        const char *next = list + length + (end != NULL);
        while (length && strchr(BLANKS, list[length - 1]))
            length--;
        char *entry = strndup(list, length);
        all = entry && (is_blank_entry(reading, entry) || visit(reading, entry));
        free(entry);
        list = next;
    }
    return all;
}

static void write_escaped(const char *text, FILE *out) {
    for (; *text; text++)
        fprintf(out, "%s%c", strchr(WILDCARDS "},\\", *text) ? "\\" : "", *text);
}

static bool write_expanded(struct reading *reading, const char *text, size_t length, FILE *out) {
    char *piece = strndup(text, length);
    char *value = piece ? config_expand_text(reading->config, reading->setting, piece) : NULL;
    if (value)
        write_escaped(value, out);
    free(piece);
    free(value);
    return value != NULL;
}

/* Only the typed characters act as wildcards. Those in a variable's value are escaped, as
 * pattern_of escapes those in the ini file's folder. */
static bool write_pattern(struct reading *reading, const char *text, FILE *out) {
    char name[CONFIG_MAX_NAME];
    char braced[CONFIG_MAX_NAME + 3];
    bool is_good = true;
    for (const char *at = text, *next = NULL; is_good && *at; at = next) {
        size_t bare = habits_bare_name(at, name);
        if (bare)
            next = at + bare;
        else
            next = *at == '$' ? habits_skip_group(at) : at + 1;
        if (bare)
            is_good = write_expanded(reading, braced, (size_t)sprintf(braced, "${%s}", name), out);
        else if (*at == '$' || (at == text && *at == '~' && strchr("/\\", at[1])))
            is_good = write_expanded(reading, at, (size_t)(next - at), out);
        else if (*at != '\\' || at[1] != ' ')
            fputc(*at == '\\' ? '/' : *at, out);
    }
    return is_good;
}

/* The text as an absolute pattern for glob, with `base` in front if it is relative. */
static char *pattern_of(struct reading *reading, const char *base, const char *text) {
    char *pattern = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&pattern, &size);
    if (!out)
        return NULL;
    write_escaped(base, out);
    fputc('/', out);
    long start = ftell(out);
    bool is_good = write_pattern(reading, text, out) && !ferror(out);
    if (fclose(out) != 0 || !is_good || !pattern) {
        free(pattern);
        return NULL;
    }
    if (pattern[start] == '/')
        memmove(pattern, pattern + start, size - (size_t)start + 1);
    return pattern;
}

/* Gives the status of glob. A folder among the matches ends with a slash. */
static int match(struct reading *reading, const char *base, const char *text, glob_t *matches) {
    char *pattern = pattern_of(reading, base, text);
    int status = pattern ? glob(pattern, GLOB_BRACE | GLOB_MARK, NULL, matches) : GLOB_NOSPACE;
    free(pattern);
    return status;
}

static bool are_in_one_folder(const char *one, const char *other) {
    size_t length = (size_t)(basename(one) - one);
    return length == (size_t)(basename(other) - other) && strncmp(one, other, length) == 0;
}

/* A pattern means the folders that it matches. If it matches only files, it means their folders. */
static bool add_matches(struct reading *reading, const glob_t *matches) {
    size_t before = reading->count;
    for (size_t i = 0; i < matches->gl_pathc; i++) {
        const char *path = matches->gl_pathv[i];
        if (path[strlen(path) - 1] == '/' && !add(reading, path))
            return false;
    }
    bool has_folders = reading->count > before;
    for (size_t i = 0; !has_folders && i < matches->gl_pathc; i++) {
        const char *path = matches->gl_pathv[i];
        if (!(i && are_in_one_folder(path, matches->gl_pathv[i - 1])) && !add(reading, path))
            return false;
    }
    return true;
}

/* What follows $ORIGIN at the start of a text, or NULL. */
static const char *after_origin(const struct reading *reading, const char *text) {
    char name[CONFIG_MAX_NAME];
    size_t length = habits_bare_name(text, name);
    if (!length || strcmp(name, "ORIGIN") != 0)
        length = strncmp(text, "${ORIGIN}", strlen("${ORIGIN}")) == 0 ? strlen("${ORIGIN}") : 0;
    if (!length || config_has_variable(reading->config, "ORIGIN"))
        return NULL;
    return text + length + strspn(text + length, "/\\");
}

/* $ORIGIN is the program's folder, which may be the ini file's or the bin below it. */
static bool take_from_origin(struct reading *reading, const char *rest) {
    glob_t found[2] = {0};
    char *bin = config_absolute_path(reading->setting->folder, "bin");
    bool is_good = bin &&
                   match(reading, reading->setting->folder, rest, &found[0]) != GLOB_NOSPACE &&
                   match(reading, bin, rest, &found[1]) != GLOB_NOSPACE;
    if (is_good && found[0].gl_pathc && found[1].gl_pathc)
        is_good = config_fail_at(reading->config, reading->setting,
                                 "$ORIGIN could be this file's folder or bin; write the path from "
                                 "this file's folder, without it");
    is_good = is_good && add_matches(reading, &found[0]) && add_matches(reading, &found[1]);
    globfree(&found[0]);
    globfree(&found[1]);
    free(bin);
    return is_good;
}

static bool take_one(struct reading *reading, const char *text) {
    glob_t found = {0};
    if (strstr(text, "**"))
        return config_fail_at(reading->config, reading->setting,
                              "a pattern cannot have **; write one * for each level");
    const char *braces = find_outside(text, "{");
    if (braces && find_outside(braces + 1, "{"))
        return config_fail_at(reading->config, reading->setting,
                              "a pattern can have only one {a,b}; repeat the key for more");
    const char *rest = after_origin(reading, text);
    if (rest)
        return take_from_origin(reading, rest);
    bool is_good = match(reading, reading->setting->folder, text, &found) != GLOB_NOSPACE &&
                   add_matches(reading, &found);
    globfree(&found);
    return is_good;
}

/* Takes a variable that holds a list, such as ${LD_LIBRARY_PATH}. Its entries are taken literally,
 * and not as patterns or variables. */
static bool take_list_variable(struct reading *reading, const char *text) {
    char *list = config_expand_text(reading->config, reading->setting, text);
    bool is_good = list != NULL;
    for (char *rest = list, *entry = NULL; is_good && (entry = strtok_r(rest, ":", &rest));) {
        char *path = config_absolute_path(reading->setting->folder, entry);
        is_good = path && add(reading, path);
        free(path);
    }
    free(list);
    return is_good;
}

static bool is_windows_path(const char *text) {
    return (isalpha((unsigned char)text[0]) && text[1] == ':' && text[2] == '\\') ||
           (text[0] == '%' && strchr(text + 1, '%'));
}

/* Reads a text that names no folder as it stands: as a list, a variable with a list, or a
 * pattern. */
static bool take_as_meant(struct reading *reading, const char *text) {
    char name[CONFIG_MAX_NAME + 3] = "${";
    if (!*text) /* an empty list */
        return true;
    if (is_windows_path(text))
        return config_fail_at(reading->config, reading->setting,
                              "%s is a path of Windows; write one of this system", text);
    if (find_outside(text, ":;"))
        return each_entry(reading, text, ":;", take);
    if (find_outside(text, ","))
        return each_entry(reading, text, ",", take);
    if (find_outside(text, BLANKS) && each_entry(reading, text, BLANKS, may_exist))
        return each_entry(reading, text, BLANKS, take);
    if (habits_bare_name(text, name + 2) == strlen(text) && !after_origin(reading, text))
        return take_list_variable(reading, strncat(name, "}", 2));
    if (text[0] == '$' && !*habits_skip_group(text) && !after_origin(reading, text))
        return take_list_variable(reading, text);
    return take_one(reading, text);
}

/* Takes off the quotes around a whole text, or the brackets of a list as other formats write it. */
static char *inside_of(const char *text) {
    size_t length = strlen(text);
    bool is_quoted = length > 1 && strchr("\"'", text[0]) && !*habits_skip_group(text);
    bool is_list = length > 1 && text[0] == '[' && strchr(text, ']') == text + length - 1;
    return is_quoted || is_list ? strndup(text + 1, length - 2) : strdup(text);
}

static bool is_list_variable(const struct reading *reading, const char *text) {
    if (text[0] != '$' || *habits_skip_group(text))
        return false;
    char *value = config_expand_text(reading->config, reading->setting, text);
    bool is_list = value && strchr(value, ':');
    free(value);
    return is_list;
}

/* Whether the text could mean something other than one folder. Blanks are common in names, so they
 * make a list only if one of the words is a folder. */
static bool has_other_reading(struct reading *reading, const char *text) {
    bool names_user = text[0] == '~' && text[1] && text[1] != '/';
    return names_user || is_windows_path(text) || find_outside(text, ":;,\\" WILDCARDS) ||
           has_bare_variable(text) || is_list_variable(reading, text) ||
           (find_outside(text, BLANKS) && !each_entry(reading, text, BLANKS, is_missing));
}

static bool lacks_origin(const struct reading *reading, const char *text) {
    return strstr(text, "${ORIGIN}") && !config_has_variable(reading->config, "ORIGIN");
}

/* Adds the folders of a whole value, or of one entry of a list. */
static bool take(struct reading *reading, const char *text) {
    char *inside = inside_of(text);
    bool is_expandable = !lacks_origin(reading, text);
    char *path = inside && is_expandable ? path_of(reading, text) : NULL;
    bool is_good = false;
    if (path && (exists(path) || !(text[0] == '[' || has_other_reading(reading, inside)))) {
        is_good = add(reading, path);
    } else if (path || (inside && !is_expandable)) {
        reading->config->has_guessed = true;
        is_good = take_as_meant(reading, inside);
    }
    free(path);
    free(inside);
    return is_good;
}

bool folders_expand(struct config *config, size_t index) {
    const struct setting *setting = config->settings[index];
    struct reading reading = {config, setting, index};
    bool had_guessed = config->has_guessed;
    config->has_guessed = false;
    if (!take(&reading, setting->raw))
        return false;
    if (config->has_guessed && !reading.has_existing)
        config_notice(config, setting, "no folder is named or matched by %s", setting->raw);
    config->has_guessed |= had_guessed;
    if (reading.count)
        return true;
    config->settings[index]->value = path_of(&reading, setting->raw);
    return setting->value != NULL;
}
