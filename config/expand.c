/* Turns each setting's raw text into its value: takes off quotes, and expands ~/, ${NAME} and
 * ${NAME:-default}. A variable may stand for another setting, which is then expanded first. */
#include "internal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Values that refer to each other can double in size at every step, so both are limited. */
enum {
    MAX_EXPANDED = 1 << 17,
    MAX_NESTING = 32
};

bool config_format_error(char **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(error, format, arguments) < 0)
        *error = NULL;
    va_end(arguments);
    return false;
}

static const char *outer_variable(const struct config *config, const char *name) {
    return config->variable ? config->variable(name) : secure_getenv(name);
}

/* A setting that is being expanded is passed over, so PATH = ${PATH}:x extends the process's. */
static const struct setting *usable(const struct config *config, const char *section,
                                    const char *key) {
    const struct setting *setting = config_find(config, section, key, 0);
    return setting && !setting->expanding ? setting : NULL;
}

/* The setting that a variable stands for, if any. A property whose name differs in letter case
 * comes last, so that one called "home" does not hide ${HOME}. */
static const struct setting *variable_setting(const struct config *config, const char *name) {
    if (strcmp(name, "APP_NAME") == 0)
        return usable(config, "app", "name");
    if (strcmp(name, "APP_VERSION") == 0)
        return usable(config, "app", "version");
    if (strcmp(name, "APP_DIR") == 0)
        return NULL;
    const struct setting *property = usable(config, "properties", name);
    if (property && strcmp(property->spelling, name) == 0)
        return property;
    const struct setting *variable = usable(config, "environment", name);
    if (variable)
        return variable;
    return outer_variable(config, name) ? NULL : property;
}

static const char *variable_value(const struct config *config, const char *name) {
    const struct setting *setting = variable_setting(config, name);
    if (setting)
        return setting->value;
    if (strcmp(name, "APP_DIR") == 0)
        return config->app_folder;
    if (strcmp(name, "APP_NAME") == 0)
        return config_app_name(config);
    return strcmp(name, "APP_VERSION") == 0 ? NULL : outer_variable(config, name);
}

bool config_has_variable(const struct config *config, const char *name) {
    return variable_setting(config, name) || variable_value(config, name);
}

const char *config_variable_end(const char *text) {
    unsigned depth = 0;
    for (const char *at = text; *at; at++)
        if (at[0] == '$' && at[1] == '{')
            depth++;
        else if (*at == '}' && --depth == 0)
            return at + 1;
    return NULL;
}

/* The NAME of "${NAME}" or "${NAME:-default}", which the caller frees. */
static char *variable_name(const char *text) {
    size_t length = strcspn(text + 2, "}");
    const char *fallback = memmem(text + 2, length, ":-", 2);
    return strndup(text + 2, fallback ? (size_t)(fallback - text - 2) : length);
}

static bool write_text(const struct config *config, const char *text, const char *end,
                       unsigned depth, FILE *out, char **error);

/* As in a shell, the default also stands in for an empty value. */
static bool write_variable(const struct config *config, const char *text, const char *end,
                           unsigned depth, FILE *out, char **error) {
    char *name = variable_name(text);
    if (!name)
        return false;
    const char *value = variable_value(config, name);
    const char *rest = text + 2 + strlen(name);
    bool written = false;
    if (*rest == ':' && !(value && *value))
        written = write_text(config, rest + 2, end - 1, depth + 1, out, error);
    else if (value)
        written = fputs(value, out) != EOF;
    else
        config_format_error(error, "the variable ${%s} is not set, or refers to itself", name);
    free(name);
    return written;
}

static bool write_next(const struct config *config, const char **text, unsigned depth, FILE *out,
                       char **error) {
    const char *start = *text;
    if (strncmp(start, "$${", 3) == 0) {
        *text += 3;
        return fputs("${", out) != EOF;
    }
    if (strncmp(start, "${", 2) != 0)
        return fputc(*(*text)++, out) != EOF;
    const char *end = config_variable_end(start);
    if (!end)
        return config_format_error(error, "'${' has no closing '}'; write $${ for the text itself");
    if (depth > MAX_NESTING)
        return config_format_error(error, "defaults nest deeper than the limit of %d", MAX_NESTING);
    *text = end;
    if (!write_variable(config, start, end, depth, out, error))
        return false;
    return ftell(out) <= MAX_EXPANDED ||
           config_format_error(error, "the value expands to over the limit of %d bytes",
                               MAX_EXPANDED);
}

bool config_expand_next(const struct config *config, const char **text, FILE *out, char **error) {
    return write_next(config, text, 0, out, error);
}

static bool write_text(const struct config *config, const char *text, const char *end,
                       unsigned depth, FILE *out, char **error) {
    if (text < end && text[0] == '~' && (text[1] == '/' || text + 1 == end)) {
        if (!config_expand_next(config, &(const char *){"${HOME}"}, out, error))
            return false;
        text++;
    }
    while (text < end)
        if (!write_next(config, &text, depth, out, error))
            return false;
    return true;
}

/* Quotes around a whole value are not part of it. */
static bool unquote(const char **start, const char **end, char **error) {
    char quote = **start;
    if (strncmp(*start, "\xE2\x80\x9C", 3) == 0 || strncmp(*start, "\xC2\xA0", 2) == 0)
        return config_format_error(error,
                                   "the value begins with a curly quote or a no-break space; "
                                   "retype it, or put it in straight quotes");
    if (quote != '"' && quote != '\'')
        return true;
    const char *closing = strchr(*start + 1, quote);
    if (!closing)
        return config_format_error(error, "the quote %c is not closed", quote);
    if (closing + 1 == *end) {
        ++*start;
        --*end;
    }
    return true;
}

char *config_expand_text(struct config *config, const struct setting *setting, const char *text) {
    const char *end = text + strlen(text);
    char *value = NULL;
    char *error = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&value, &size);
    if (!out)
        return NULL;
    bool written = unquote(&text, &end, &error) && write_text(config, text, end, 0, out, &error);
    written = fclose(out) == 0 && value && written;
    if (error)
        config_fail_at(config, setting, "%s", error);
    free(error);
    if (written && (config->expanded_size += size) > CONFIG_MAX_EXPANDED)
        written = config_fail_at(config, setting,
                                 "the settings expand to over the limit of %d bytes in all",
                                 CONFIG_MAX_EXPANDED);
    if (written)
        return value;
    free(value);
    return NULL;
}

static bool expand_setting(struct config *config, struct setting *setting, unsigned depth);

/* Expands the settings that `text` refers to, so that their values exist when it is expanded. */
static bool expand_references(struct config *config, const char *text, unsigned depth) {
    for (const char *at = text; (at = strstr(at, "${")); at += 2) {
        char *name = variable_name(at);
        if (!name)
            return false;
        bool escaped = at > text && at[-1] == '$';
        const struct setting *other = escaped ? NULL : variable_setting(config, name);
        free(name);
        if (other && !expand_setting(config, (struct setting *)other, depth + 1))
            return false;
    }
    return true;
}

/* Only checks a command's quotes. Its variables are expanded when it is run, so an unset one is an
 * error only for those who run it. */
static bool keep_command(struct config *config, struct setting *setting) {
    char *error = NULL;
    char **words = config_split(NULL, setting->raw, &error);
    if (error)
        config_fail_at(config, setting, "%s", error);
    setting->value = words ? strdup(setting->raw) : NULL;
    free(error);
    free(words);
    return setting->value != NULL;
}

static bool expand_setting(struct config *config, struct setting *setting, unsigned depth) {
    if (setting->value || schema_names_folders(config, setting))
        return true;
    if (strcmp(setting->section, "commands") == 0)
        return keep_command(config, setting);
    if (depth > MAX_NESTING)
        return config_fail_at(config, setting, "variables nest deeper than the limit of %d",
                              MAX_NESTING);
    setting->expanding = true;
    char *text = strcmp(setting->section, "environment") == 0
                     ? habits_in_environment(config, setting)
                     : strdup(setting->raw);
    if (text && expand_references(config, text, depth))
        setting->value = config_expand_text(config, setting, text);
    free(text);
    setting->expanding = false;
    return setting->value != NULL;
}

bool config_expand_all(struct config *config) {
    for (size_t i = 0; i < config->count; i++)
        if (!expand_setting(config, config->settings[i], 0))
            return false;
    /* The `path` settings come last, since any other setting may serve them as a variable. */
    for (size_t i = 0; i < config->count; i++)
        if (!config->settings[i]->value && !folders_expand(config, i))
            return false;
    return true;
}
