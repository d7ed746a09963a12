/* The ini layer: an error names the file, each setting stands on the line that it claims, and the
 * style of line endings changes nothing. */
#include "config.h"
#include "fuzz.h"
#include "internal.h"

static bool load(struct config *config, const void *text, size_t size) {
    const char *path = as_file(text, size);
    *config = (struct config){0};
    bool loaded =
        config_load(config, &(struct config_sources){.app_folder = "/app", .app_file = path});
    require(loaded || (config->error && strncmp(config->error, path, strlen(path)) == 0));
    return loaded;
}

static void check_line(const struct setting *setting, const char *text) {
    for (unsigned line = 1; line < setting->line; line++)
        require((text = strchr(text, '\n')) && text++);
    size_t length = strcspn(text, "\n");
    require(memmem(text, length, setting->spelling, strlen(setting->spelling)));
    require(memmem(text, length, setting->raw, strlen(setting->raw)));
}

static void check_value(const struct config *config, const struct setting *setting) {
    if (schema_names_folders(config, setting))
        require(setting->value[0] == '/');
    else if (!strpbrk(setting->raw, "$~\"'"))
        require(strcmp(setting->value, setting->raw) == 0);
    if (strcmp(setting->section, "commands") != 0)
        return;
    char *error = NULL;
    char **words = config_split(config, setting->raw, &error);
    require(!words != !error);
    free(words);
    free(error);
}

static void check_with_crlf(const struct config *config, const char *text) {
    char *crlf = malloc(2 * strlen(text) + 1);
    size_t size = 0;
    require(crlf);
    for (; *text; crlf[size++] = *text++)
        if (*text == '\n')
            crlf[size++] = '\r';
    struct config again;
    require(load(&again, crlf, size) && again.count == config->count);
    for (size_t i = 0; i < again.count; i++)
        require(strcmp(again.settings[i]->value, config->settings[i]->value) == 0 &&
                again.settings[i]->line == config->settings[i]->line);
    config_free(&again);
    free(crlf);
}

/* A path with many wildcards would only walk this machine's folders, and those of /proc change.
 * Each line is judged alone, or any file with a pattern and a later slash would be passed over. */
static bool has_wide_pattern(const char *text) {
    for (const char *found = text; (found = strpbrk(found, "*?")); found++) {
        const char *next = strpbrk(found + 1, "*?/\\\n");
        if (next && *next != '\n')
            return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct config config = {0};
    char *text = as_string(data, size);
    if (!has_wide_pattern(text) && load(&config, data, size)) {
        require(strlen(text) == size && config.unload_timeout_ms >= 0);
        for (size_t i = 0; i < config.count; i++) {
            if (config.settings[i]->line)
                check_line(config.settings[i], text);
            check_value(&config, config.settings[i]);
        }
        check_with_crlf(&config, text);
        if (config.settings[0]->line)
            count_accepted();
    }
    config_free(&config);
    free(text);
    return 0;
}
