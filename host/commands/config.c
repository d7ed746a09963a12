/* berth config: prints each setting in force with the file and line that it comes from, as ini text
 * or as JSON. */
#include "app.h"
#include "commands.h"
#include "json.h"
#include "options.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ORIGIN_COLUMN = 40
};

static void print_setting(const berth_setting *setting, void *user) {
    char **section = user;
    if (!*section || strcmp(*section, setting->section) != 0) {
        printf("%s[%s]\n", *section ? "\n" : "", setting->section);
        free(*section);
        *section = must(strdup(setting->section));
    }
    int width = printf("%s = %s", setting->key, setting->value);
    printf("%*s ; %s", width < ORIGIN_COLUMN ? ORIGIN_COLUMN - width : 0, "", setting->origin);
    if (setting->line)
        printf(":%u", setting->line);
    putchar('\n');
}

static void print_json(const berth_setting *setting, void *user) {
    size_t *count = user;
    printf("%s\n  {\"section\": ", (*count)++ ? "," : "");
    json_string(setting->section);
    fputs(", \"key\": ", stdout);
    json_string(setting->key);
    fputs(", \"value\": ", stdout);
    json_string(setting->value);
    fputs(", \"origin\": ", stdout);
    json_string(setting->origin);
    printf(", \"line\": %u}", setting->line);
}

static void print_settings(const struct app *app) {
    if (app->options->given & OPTION_JSON) {
        putchar('[');
        berth_runtime_settings(app->runtime, print_json, &(size_t){0});
        puts("\n]");
        return;
    }
    char *section = NULL;
    berth_runtime_settings(app->runtime, print_setting, &section);
    free(section);
}

int command_config(const struct options *options) {
    struct app app = {.options = options};
    if (options->operands[0] && options->operands[1]) {
        say("berth config takes one TARGET, and its options come before that");
        return EXIT_BERTH;
    }
    int code = app_open(&app, NULL);
    if (!code && app_lacks_target(&app))
        code = EXIT_NOT_FOUND;
    if (!code)
        print_settings(&app);
    app_close(&app);
    return code;
}
