/* The list of settings: adding to it by precedence, looking things up, and recording errors and
 * notices. An array keeps the order. A tsearch tree finds each key's first setting, which lists the
 * key's repeats. */
#include "internal.h"

#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* "ORIGIN:LINE: CAUSE", or NULL without memory. */
static char *__attribute__((format(printf, 3, 0)))
message_at(const char *origin, unsigned line, const char *format, va_list arguments) {
    char *cause = NULL;
    char *message = NULL;
    if (vasprintf(&cause, format, arguments) < 0)
        return NULL;
    if (line)
        config_format_error(&message, "%s:%u: %s", origin, line, cause);
    else
        config_format_error(&message, "%s: %s", origin, cause);
    free(cause);
    return message;
}

static void set_error(struct config *config, char *message) {
    free(config->error);
    config->error = message;
}

bool config_fail(struct config *config, const struct place *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_error(config, message_at(place->origin, place->line, format, arguments));
    va_end(arguments);
    return false;
}

bool config_fail_at(struct config *config, const struct setting *setting, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_error(config, message_at(setting->origin, setting->line, format, arguments));
    va_end(arguments);
    return false;
}

void config_notice(struct config *config, const struct setting *setting, const char *format, ...) {
    enum {
        MOST_BYTES = 8192
    };
    char *earlier = config->notices;
    va_list arguments;
    if (earlier && strlen(earlier) > MOST_BYTES)
        return;
    va_start(arguments, format);
    char *message = message_at(setting->origin, setting->line, format, arguments);
    va_end(arguments);
    if (!message)
        return;
    config_format_error(&config->notices, "%s%s\n", earlier ? earlier : "", message);
    free(earlier);
    free(message);
}

/* ASCII only: tolower() would follow the host's locale. */
static char lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

void config_lower(char *text) {
    for (; *text; text++)
        *text = lower(*text);
}

static int compare_words(const char *one, const char *other) {
    size_t at = 0;
    while (one[at] && lower(one[at]) == lower(other[at]))
        at++;
    return lower(one[at]) - lower(other[at]);
}

bool config_same_word(const char *one, const char *other) {
    return compare_words(one, other) == 0;
}

static int compare_keys(const void *first, const void *second) {
    const struct setting *a = first;
    const struct setting *b = second;
    int order = strcmp(a->section, b->section);
    if (order || strcmp(a->section, "environment") == 0)
        return order ? order : strcmp(a->key, b->key);
    return compare_words(a->key, b->key);
}

static void setting_free(struct setting *setting) {
    free(setting->section);
    free(setting->key);
    free(setting->spelling);
    free(setting->raw);
    free(setting->value);
    free(setting->origin);
    free(setting->folder);
    free(setting->repeats);
    free(setting);
}

static struct setting *setting_new(const struct place *place, const char *section, const char *key,
                                   const char *raw) {
    struct setting *setting = malloc(sizeof *setting);
    if (!setting)
        return NULL;
    *setting = (struct setting){.section = strdup(section),
                                .key = strdup(key),
                                .spelling = strdup(key),
                                .raw = strdup(raw),
                                .origin = strdup(place->origin),
                                .folder = place->folder ? strdup(place->folder) : NULL,
                                .line = place->line};
    if (!setting->section || !setting->key || !setting->spelling || !setting->raw ||
        !setting->origin || (place->folder && !setting->folder)) {
        setting_free(setting);
        return NULL;
    }
    if (strcmp(section, "environment") != 0)
        config_lower(setting->key);
    return setting;
}

/* Whether an earlier layer has settled the key. A [loader] section comes whole from the first file
 * that has it. Lists such as `path` join across layers. Any other key has one winner. */
static bool is_overridden(const struct config *config, const char *section, const char *key) {
    bool loader = schema_is_loader(section);
    const struct setting *first = config_find(config, section, loader ? "" : key, 0);
    return first && first->layer != config->layer && (loader || !schema_repeats(section, key));
}

/* The array doubles whenever its count reaches a power of two. */
static bool make_room(struct setting ***array, size_t count) {
    if (count & (count - 1))
        return true;
    struct setting **grown = reallocarray(*array, count ? 2 * count : 1, sizeof(struct setting *));
    *array = grown ? grown : *array;
    return grown != NULL;
}

static bool append(struct config *config, struct setting *setting) {
    struct setting **first = make_room(&config->settings, config->count)
                                 ? tsearch(setting, &config->by_key, compare_keys)
                                 : NULL;
    if (!first || (*first != setting && !make_room(&(*first)->repeats, (*first)->repeat_count))) {
        setting_free(setting);
        return false;
    }
    if (*first != setting)
        (*first)->repeats[(*first)->repeat_count++] = setting;
    setting->layer = config->layer;
    config->settings[config->count++] = setting;
    return true;
}

/* Moves an array's last item to just after `earlier`. */
static void move_behind(struct setting **array, size_t count, const struct setting *earlier) {
    struct setting *last = array[--count];
    for (; count && array[count - 1] != earlier; count--)
        array[count] = array[count - 1];
    array[count] = last;
}

bool config_insert_copy(struct config *config, size_t index, char *value) {
    const struct setting *model = config->settings[index];
    struct place place = {model->origin, model->folder, model->line};
    struct setting *copy = NULL;
    if (config->count < CONFIG_MAX_SETTINGS)
        copy = setting_new(&place, model->section, model->spelling, model->raw);
    else
        config_fail(config, &place, "more than the limit of %d settings", CONFIG_MAX_SETTINGS);
    if (!copy || !append(config, copy)) {
        free(value);
        return false;
    }
    copy->value = value;
    copy->layer = model->layer;
    const struct setting *first = config_find(config, model->section, model->key, 0);
    move_behind(config->settings, config->count, model);
    move_behind(first->repeats, first->repeat_count, model);
    return true;
}

bool config_add(struct config *config, const struct place *place, const char *section,
                const char *key, const char *raw) {
    if (is_overridden(config, section, key) ||
        (config->is_packed && schema_is_for_finding(section, key)))
        return true;
    const struct setting *earlier = config_find(config, section, key, 0);
    if (earlier && !*key)
        return config_fail(config, place, "[%s] already stands on line %u", section, earlier->line);
    if (earlier && !schema_repeats(section, key))
        return config_fail(config, place, "'%s' is already set on line %u", key, earlier->line);
    if (config->count >= CONFIG_MAX_SETTINGS)
        return config_fail(config, place, "more than the limit of %d settings",
                           CONFIG_MAX_SETTINGS);
    struct setting *setting = setting_new(place, section, key, raw);
    return setting && append(config, setting);
}

bool config_add_literal(struct config *config, const char *origin, const char *section,
                        const char *key, const char *value) {
    if (config_find(config, section, key, 0) && !schema_repeats(section, key))
        return true;
    struct setting *setting = setting_new(&(struct place){.origin = origin}, section, key, value);
    if (!setting || !append(config, setting))
        return false;
    setting->value = strdup(value);
    return setting->value != NULL;
}

const struct setting *config_find(const struct config *config, const char *section, const char *key,
                                  size_t index) {
    struct setting **first =
        tfind(&(struct setting){(char *)section, (char *)key}, &config->by_key, compare_keys);
    if (!first || index > (*first)->repeat_count)
        return NULL;
    return index ? (*first)->repeats[index - 1] : *first;
}

const char *config_value(const struct config *config, const char *section, const char *key) {
    const struct setting *setting = config_find(config, section, key, 0);
    return setting ? setting->value : NULL;
}

const char *config_app_name(const struct config *config) {
    const char *name = config_value(config, "app", "name");
    if (name)
        return name;
    return config->app_folder ? basename(config->app_folder) : "";
}

/* For tdestroy. The array owns the settings, and not the tree. */
static void keep_setting(void *setting) {
    (void)setting;
}

void config_free(struct config *config) {
    tdestroy(config->by_key, keep_setting);
    for (size_t i = 0; i < config->count; i++)
        setting_free(config->settings[i]);
    free(config->settings);
    free(config->app_folder);
    free(config->error);
    free(config->notices);
    *config = (struct config){0};
}
