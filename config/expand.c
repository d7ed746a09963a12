/* Quotes, ~/ and ${NAME} in values. */
#include "internal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Values that quote each other can double at every step. */
enum {
    MAX_EXPANDED = 1 << 17,
    MAX_NESTING = 32
};

bool config_explain(char **error, const char *format, ...) {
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

/* The setting that a variable stands for, if any. A property spelled otherwise comes last, so
 * that one called "home" does not hide ${HOME}. */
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

/* Copies NAME out of "${NAME}". */
static bool variable_name(const char *text, char name[CONFIG_MAX_LINE]) {
    size_t length = strcspn(text + 2, "}");
    if (!text[2 + length] || length >= CONFIG_MAX_LINE)
        return false;
    *(char *)mempcpy(name, text + 2, length) = '\0';
    return true;
}

bool config_expand_next(const struct config *config, const char **text, FILE *out, char **error) {
    if (strncmp(*text, "$${", 3) == 0) {
        *text += 3;
        return fputs("${", out) != EOF;
    }
    if (strncmp(*text, "${", 2) != 0)
        return fputc(*(*text)++, out) != EOF;
    char name[CONFIG_MAX_LINE];
    if (!variable_name(*text, name))
        return config_explain(error, "'${' has no closing '}'; write $${ for the text itself");
    const char *value = variable_value(config, name);
    if (!value)
        return config_explain(error, "the variable ${%s} is not set, or refers to itself", name);
    *text += strlen(name) + 3;
    if (fputs(value, out) == EOF)
        return false;
    return ftell(out) <= MAX_EXPANDED ||
           config_explain(error, "the value expands to over the limit of %d bytes", MAX_EXPANDED);
}

/* Quotes around a whole value are not part of it. */
static bool unquote(const char **start, const char **end, char **error) {
    char quote = **start;
    if (strncmp(*start, "\xE2\x80\x9C", 3) == 0 || strncmp(*start, "\xC2\xA0", 2) == 0)
        return config_explain(error, "the value begins with a curly quote or a no-break space; "
                                     "retype it, or put it in straight quotes");
    if (quote != '"' && quote != '\'')
        return true;
    const char *closing = strchr(*start + 1, quote);
    if (!closing)
        return config_explain(error, "the quote %c is not closed", quote);
    if (closing + 1 == *end) {
        ++*start;
        --*end;
    }
    return true;
}

static bool write_value(const struct config *config, const char *raw, FILE *out, char **error) {
    const char *end = raw + strlen(raw);
    if (!unquote(&raw, &end, error))
        return false;
    if (raw[0] == '~' && (raw[1] == '/' || raw + 1 == end)) {
        if (!config_expand_next(config, &(const char *){"${HOME}"}, out, error))
            return false;
        raw++;
    }
    while (raw < end)
        if (!config_expand_next(config, &raw, out, error))
            return false;
    return true;
}

static bool expand_value(struct config *config, struct setting *setting) {
    size_t size = 0;
    char *error = NULL;
    FILE *out = open_memstream(&setting->value, &size);
    if (!out)
        return false;
    bool written = write_value(config, setting->raw, out, &error);
    written = fclose(out) == 0 && setting->value && written;
    if (error)
        config_fail_at(config, setting, "%s", error);
    free(error);
    if (written && (config->expanded_size += size) > CONFIG_MAX_EXPANDED)
        return config_fail_at(config, setting,
                              "the settings expand to over the limit of %d bytes in all",
                              CONFIG_MAX_EXPANDED);
    return written;
}

static bool expand_setting(struct config *config, struct setting *setting, unsigned depth);

static bool expand_references(struct config *config, const char *raw, unsigned depth) {
    char name[CONFIG_MAX_LINE];
    for (const char *at = raw; (at = strstr(at, "${")) && variable_name(at, name); at += 2) {
        bool escaped = at > raw && at[-1] == '$';
        const struct setting *other = escaped ? NULL : variable_setting(config, name);
        if (other && !expand_setting(config, (struct setting *)other, depth + 1))
            return false;
    }
    return true;
}

/* A command is expanded when it is used, so a variable matters only to those who run it. */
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
    if (setting->value)
        return true;
    if (strcmp(setting->section, "commands") == 0)
        return keep_command(config, setting);
    if (depth > MAX_NESTING)
        return config_fail_at(config, setting, "variables nest deeper than the limit of %d",
                              MAX_NESTING);
    setting->expanding = true;
    bool expanded = expand_references(config, setting->raw, depth) && expand_value(config, setting);
    setting->expanding = false;
    return expanded;
}

bool config_expand_all(struct config *config) {
    for (size_t i = 0; i < config->count; i++)
        if (!expand_setting(config, config->settings[i], 0))
            return false;
    return true;
}
