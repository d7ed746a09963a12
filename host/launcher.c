/* Turns an app into the launcher's words and back. Each path is made absolute, since the program
 * may change its folder before it uses them. The options are read by the ordinary parser. */
#include "launcher.h"

#include "app.h"
#include "options.h"
#include "report.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *absolute(const char *path) {
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *result = must_format("%s%s%s", here ? here : "", here ? "/" : "", path);
    free(here);
    return result;
}

char **launcher_words(const struct app *app) {
    const struct options *options = app->options;
    char **words =
        must(calloc(2 * (options->path_count + options->property_count) + 10, sizeof *words));
    char **next = words;
    *next++ = must(strdup(LAUNCHER_WORD));
    *next++ = must_format("%u", app->distrust);
    *next++ = absolute(app->folder);
    for (size_t i = 0; i < options->path_count + !!app->program_folder; i++) {
        *next++ = must(strdup("-L"));
        *next++ = absolute(i < options->path_count ? options->paths[i] : app->program_folder);
    }
    for (size_t i = 0; i < options->property_count; i++)
        *next++ = must_format("--property=%s", options->properties[i]);
    if (options->config) {
        *next++ = must(strdup("-c"));
        *next++ = absolute(options->config);
    }
    *next = must(strdup("--"));
    return words;
}

/* strtoul is avoided, since each start of a pack would fault in two more parts of libc for it. */
uint32_t launcher_number(const char *word) {
    uint32_t number = 0;
    for (; *word >= '0' && *word <= '9'; word++)
        number = 10 * number + (uint32_t)(*word - '0');
    return number;
}

bool launcher_read(struct app *app, struct options *options, char **words) {
    unsigned allowed = OPTION_LIB | OPTION_PROPERTY | OPTION_CONFIG | OPTION_ENTRY |
                       OPTION_CONTEXT | OPTION_PROCESS | OPTION_MEMORY_LIMIT;
    if (!words[2] || !words[3] || !options_parse(options, "run", allowed, words + 4))
        return false;
    *app = (struct app){options, .folder = must(strdup(words[3])), .rest = options->operands,
                        .distrust = launcher_number(words[2]), .is_quiet = true};
    return true;
}
