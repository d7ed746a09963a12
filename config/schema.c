/* Which sections and keys exist, and what their values may be. */
#include "internal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *const section_names[] = {
    "app", "search", "context", "commands", "properties", "environment", "loader", "pack", NULL};

/* The sections whose keys are fixed. */
static const struct fixed_section {
    const char *name;
    const char *keys[6];
} fixed_sections[] = {
    {"app", {"name", "version", "program", "entry"}},
    {"search", {"path", "share", "order", "newest", "inherit"}},
    {"context", {"snapshot", "unload_timeout", "contained", "memory_limit"}},
    {"pack", {"include", "exclude"}},
};
enum {
    FIXED_SECTIONS = sizeof fixed_sections / sizeof *fixed_sections
};

static bool is_one_of(const char *word, const char *const *list) {
    for (; *list; list++)
        if (config_same_word(word, *list))
            return true;
    return false;
}

static const struct fixed_section *find_fixed(const char *section) {
    for (size_t i = 0; i < FIXED_SECTIONS; i++)
        if (strcmp(fixed_sections[i].name, section) == 0)
            return &fixed_sections[i];
    return NULL;
}

bool schema_is_loader(const char *section) {
    return strncmp(section, CONFIG_LOADER_PREFIX, strlen(CONFIG_LOADER_PREFIX)) == 0;
}

bool schema_is_for_finding(const char *section, const char *key) {
    static const char *const keys[] = {"path", "order", "inherit", NULL};
    if (schema_is_loader(section))
        return strcmp(section, CONFIG_LOADER_PREFIX "dotnet") != 0;
    return strcmp(section, "pack") == 0 || (strcmp(section, "search") == 0 && is_one_of(key, keys));
}

bool schema_names_folders(const struct config *config, const struct setting *setting) {
    if (strcmp(setting->key, "path") != 0)
        return false;
    if (!schema_is_loader(setting->section))
        return strcmp(setting->section, "search") == 0;
    const struct setting *module = config_find(config, setting->section, "module", 0);
    const char *kind = module ? module->raw : setting->section + strlen(CONFIG_LOADER_PREFIX);
    return config_same_word(kind, "path");
}

bool schema_repeats(const char *section, const char *key) {
    if (schema_is_loader(section))
        return !config_same_word(key, "module");
    return strcmp(section, "pack") == 0 ||
           (strcmp(section, "search") == 0 && !config_same_word(key, "order") &&
            !config_same_word(key, "inherit"));
}

/* Characters that look like a space or like nothing, and so hide in a name. */
static const char *invisible_character(const char *name) {
    if (strstr(name, "\xC2\xA0") || strstr(name, "\xE2\x80\xAF"))
        return "a no-break space";
    if (strstr(name, "\xE2\x80\x8B") || strstr(name, "\xEF\xBB\xBF"))
        return "a zero-width space";
    return NULL;
}

bool schema_check_section(struct config *config, const struct place *place, const char *section) {
    const char *invisible = invisible_character(section);
    if (invisible)
        return config_fail(config, place, "[%s] contains %s; retype it", section, invisible);
    if (strcmp(section, "loader") == 0)
        return config_fail(config, place, "[loader] needs a name, as in [loader vendor]");
    if (schema_is_loader(section) && strpbrk(section + strlen(CONFIG_LOADER_PREFIX), " ,\"'"))
        return config_fail(config, place, "a loader's name is one word without commas or quotes");
    if (schema_is_loader(section) || is_one_of(section, section_names))
        return true;
    char first_word[32];
    snprintf(first_word, sizeof first_word, "%.*s", (int)strcspn(section, " "), section);
    const char *nearest = config_nearest(first_word, section_names);
    if (nearest)
        return config_fail(config, place, "unknown section [%s]; did you mean [%s]?", section,
                           nearest);
    return config_fail(config, place,
                       "unknown section [%s]; there are [app], [search], [loader NAME], "
                       "[context], [commands], [properties], [environment] and [pack]",
                       section);
}

static bool refuse_key(struct config *config, const struct place *place,
                       const struct fixed_section *section, const char *key) {
    for (size_t i = 0; i < FIXED_SECTIONS; i++)
        if (is_one_of(key, fixed_sections[i].keys))
            return config_fail(config, place, "unknown key '%s' in [%s]; it belongs in [%s]", key,
                               section->name, fixed_sections[i].name);
    const char *nearest = config_nearest(key, section->keys);
    if (nearest)
        return config_fail(config, place, "unknown key '%s' in [%s]; did you mean '%s'?", key,
                           section->name, nearest);
    char known[64] = "";
    for (size_t i = 0, used = 0; section->keys[i]; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "",
                                 section->keys[i]);
    return config_fail(config, place, "unknown key '%s' in [%s]; its keys are %s", key,
                       section->name, known);
}

bool schema_check_key(struct config *config, const struct place *place, const char *section,
                      const char *key) {
    const char *invisible = invisible_character(key);
    if (invisible)
        return config_fail(config, place, "the key '%s' contains %s; retype it", key, invisible);
    if (!*key)
        return config_fail(config, place, "a key is missing before the '='");
    if (!*section)
        return config_fail(config, place, "'%s' stands before any [section]", key);
    const struct fixed_section *fixed = find_fixed(section);
    if (fixed)
        return is_one_of(key, fixed->keys) || refuse_key(config, place, fixed, key);
    if (strpbrk(key, " \t\"'"))
        return config_fail(config, place, "the key '%s' contains a space or a quote", key);
    return true;
}

static const char *const yes[] = {"yes", "true", "on", "1", NULL};
static const char *const no[] = {"no", "false", "off", "0", NULL};

static bool interpret_snapshot(struct config *config) {
    const struct setting *setting = config_find(config, "context", "snapshot", 0);
    if (is_one_of(setting->value, yes))
        config->snapshot = SNAPSHOT_YES;
    else if (is_one_of(setting->value, no))
        config->snapshot = SNAPSHOT_NO;
    else if (!config_same_word(setting->value, "auto"))
        return config_fail_at(config, setting, "snapshot is auto, yes or no, not '%s'",
                              setting->value);
    return true;
}

/* A number, or -1; *unit is what follows it. strtod would follow the host's locale. */
static double parse_number(const char *text, const char **unit) {
    double number = 0;
    double scale = 1;
    const char *at = text;
    for (; *at >= '0' && *at <= '9'; at++)
        number = number * 10 + (*at - '0');
    bool has_digits = at != text;
    if (*at == '.')
        for (at++; *at >= '0' && *at <= '9'; at++) {
            scale /= 10;
            number += scale * (*at - '0');
        }
    while (*at == ' ') /* strspn would make each start of berth map more of libc */
        at++;
    *unit = at;
    return has_digits ? number : -1;
}

/* Milliseconds, or a negative number. */
static double parse_duration(const char *text) {
    const char *unit = NULL;
    double number = parse_number(text, &unit);
    if (config_same_word(unit, "ms"))
        return number;
    if (config_same_word(unit, "s"))
        return number * 1000;
    if (config_same_word(unit, "m") || config_same_word(unit, "min"))
        return number * 60000;
    return !*unit && number <= 0 ? number : -1;
}

/* A small bare number is refused, since whoever writes 512 means megabytes. */
bool config_parse_size(const char *text, size_t *size) {
    static const char letters[] = "KkMmGgTt";
    static const char *const endings[] = {"", "B", "iB", NULL};
    const char *unit = NULL;
    double bytes = parse_number(text, &unit);
    const char *letter = *unit ? strchr(letters, *unit) : NULL;
    if (letter)
        bytes *= (double)((size_t)1 << 10 * (1 + (letter - letters) / 2));
    bool is_clear = bytes == 0 || bytes >= 65536;
    if (*unit)
        is_clear = letter ? is_one_of(unit + 1, endings) : config_same_word(unit, "B");
    if (!is_clear || bytes < 0 || bytes > 0x1p62 || (bytes > 0 && bytes < 1))
        return false;
    *size = (size_t)bytes;
    return true;
}

/* A memory_limit implies `contained`, unless that is set to no. The two together are an error only
 * if they come from the same layer. */
static bool interpret_containment(struct config *config) {
    const struct setting *contained = config_find(config, "context", "contained", 0);
    const struct setting *limit = config_find(config, "context", "memory_limit", 0);
    if (contained && !is_one_of(contained->value, yes) && !is_one_of(contained->value, no))
        return config_fail_at(config, contained, "contained is yes or no, not '%s'",
                              contained->value);
    if (limit && !config_parse_size(limit->value, &config->memory_limit))
        return config_fail_at(config, limit, "memory_limit is " CONFIG_SIZE_FORM ", not '%s'",
                              limit->value);
    config->contained = contained ? is_one_of(contained->value, yes) : config->memory_limit > 0;
    if (contained && limit && config->memory_limit && !config->contained &&
        contained->layer == limit->layer)
        return config_fail_at(config, limit,
                              "memory_limit needs a contained context, but line %u turns that off",
                              contained->line);
    return true;
}

static bool interpret_inherit(struct config *config) {
    const struct setting *setting = config_find(config, "search", "inherit", 0);
    config->inherit = setting && is_one_of(setting->value, yes);
    return !setting || config->inherit || is_one_of(setting->value, no) ||
           config_fail_at(config, setting, "inherit is yes or no, not '%s'", setting->value);
}

static bool interpret_timeout(struct config *config) {
    const struct setting *setting = config_find(config, "context", "unload_timeout", 0);
    double milliseconds = parse_duration(setting->value);
    if (milliseconds < 0)
        return config_fail_at(config, setting,
                              "unload_timeout is a time with its unit, such as 500ms, 1.5s or 2m, "
                              "not '%s'",
                              setting->value);
    if (milliseconds >= INT_MAX)
        return config_fail_at(config, setting, "unload_timeout is over the limit of 24 days");
    config->unload_timeout_ms = (int)(milliseconds + 0.999);
    return true;
}

/* Whether the value looks like several libraries. A name may have a blank or a colon in it, but
 * hardly after its ".so". The exception is a pattern's class, such as [[:digit:]]. */
static bool is_list_of_libraries(const char *value) {
    const char *suffix = strstr(value, ".so");
    const char *separator = suffix ? strpbrk(suffix, " \t;:") : NULL;
    return strchr(value, ',') || (separator && separator[-1] != '[');
}

static bool check_value(struct config *config, struct setting *setting) {
    bool command = strcmp(setting->section, "commands") == 0;
    if (!*setting->value && (command || find_fixed(setting->section)))
        return config_fail_at(config, setting, "'%s' has no value", setting->key);
    bool search = strcmp(setting->section, "search") == 0;
    bool is_pattern = !strcmp(setting->key, "share") || !strcmp(setting->key, "newest");
    if (search && is_pattern && is_list_of_libraries(setting->value))
        return config_fail_at(config, setting, "%s takes one name; repeat the key for more",
                              setting->key);
    if (search && strcmp(setting->key, "path") == 0) {
        char *path = config_setting_path(setting);
        if (!path)
            return config_fail_at(config, setting, "cannot make '%s' absolute: %m", setting->value);
        free(setting->value);
        setting->value = path;
    }
    return true;
}

bool schema_interpret(struct config *config) {
    for (size_t i = 0; i < config->count; i++)
        if (!check_value(config, config->settings[i]))
            return false;
    return interpret_snapshot(config) && interpret_timeout(config) &&
           interpret_containment(config) && interpret_inherit(config);
}
