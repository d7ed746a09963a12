/* config_load: reads the layers from the strongest to the weakest, so that the first setting of a
 * key wins. Values are expanded and checked only after all are read, since a variable may refer to
 * a setting of any layer. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

static bool add_assignment(struct config *config, const char *section, const char *assignment) {
    struct place place = {.origin = "option"};
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return config_fail(config, &place, "'%s' is not KEY=VALUE", assignment);
    char *key = strndup(assignment, (size_t)(equals - assignment));
    bool added = key && schema_check_key(config, &place, section, key) &&
                 config_add_literal(config, "option", section, key, equals + 1);
    free(key);
    return added;
}

static bool add_options(struct config *config, const struct config_sources *sources) {
    for (size_t i = 0; sources->paths && sources->paths[i]; i++)
        if (!config_add_literal(config, "option", "search", "path", sources->paths[i]))
            return false;
    size_t count = 0;
    while (sources->properties && sources->properties[count])
        count++;
    /* Backwards, so that the last -D for a key wins, as with other commands. */
    while (count--)
        if (!add_assignment(config, "properties", sources->properties[count]))
            return false;
    return !sources->entry || config_add_literal(config, "option", "app", "entry", sources->entry);
}

static bool add_path_variable(struct config *config, const char *list) {
    while (list && *(list += strspn(list, ":"))) {
        char *folder = strndup(list, strcspn(list, ":"));
        bool added = folder && config_add_literal(config, "BERTH_PATH", "search", "path", folder);
        free(folder);
        if (!added)
            return false;
        list += strcspn(list, ":");
    }
    return true;
}

static bool add_file(struct config *config, const char *path, bool required) {
    return !path || config_read_file(config, path, required);
}

static bool add_defaults(struct config *config) {
    return config_add_literal(config, "default", "context", "snapshot", "auto") &&
           config_add_literal(config, "default", "context", "unload_timeout", "1s");
}

bool config_load(struct config *config, const struct config_sources *sources) {
    config->variable = sources->variable;
    config->is_packed = sources->is_packed;
    if (sources->app_folder && !(config->app_folder = strdup(sources->app_folder)))
        return false;
    return add_options(config, sources) && add_path_variable(config, sources->path_variable) &&
           add_file(config, sources->app_file, sources->app_file_required) &&
           add_file(config, sources->user_file, false) &&
           add_file(config, sources->system_file, false) && add_defaults(config) &&
           config_expand_all(config) && schema_interpret(config);
}

bool config_load_keys(struct config *config, const char *section, const char *const *keys) {
    for (; keys && *keys; keys++)
        if (!add_assignment(config, section, *keys))
            return false;
    return true;
}
