/* Parses the options from a table. getopt is not used, since a program that runs in this process
 * must find getopt's hidden state untouched. */
#include "options.h"

#include "macros.h"
#include "report.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const struct option {
    const char *name;
    char letter; /* 0 if it has none */
    enum option_bit bit;
    const char *value; /* what it takes, or NULL */
} known[] = {
    {"config", 'c', OPTION_CONFIG, "a file"},
    {"lib", 'L', OPTION_LIB, "a folder"},
    {"entry", 'e', OPTION_ENTRY, "a symbol"},
    {"property", 'D', OPTION_PROPERTY, "KEY=VALUE"},
    {"trace", 0, OPTION_TRACE},
    {"check-unload", 0, OPTION_CHECK_UNLOAD},
    {"watch", 0, OPTION_WATCH},
    {"process", 0, OPTION_PROCESS},
    {"context", 0, OPTION_CONTEXT},
    {"contain", 0, OPTION_CONTAIN},
    {"memory-limit", 0, OPTION_MEMORY_LIMIT, "a size"},
    {"json", 0, OPTION_JSON},
    {"no-loaders", 0, OPTION_NO_LOADERS},
    {"output", 'o', OPTION_OUTPUT, "a file, or a folder with a / at its end"},
    {"with-libc", 0, OPTION_WITH_LIBC},
    {"include", 0, OPTION_INCLUDE, "a name or a pattern"},
    {"exclude", 0, OPTION_EXCLUDE, "a name or a pattern"},
    {"record", 0, OPTION_RECORD},
    {"list", 0, OPTION_LIST},
    {"unpack", 0, OPTION_UNPACK},
    {"help", 'h', OPTION_HELP},
    {"version", 0, OPTION_VERSION},
};

/* Sets *value to what follows in the same word, as in -Llib and --lib=lib; or to NULL. */
static const struct option *find_option(const char *word, const char **value) {
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word + 2, "=") : 0;
    const char *after = word + 2 + length;
    *value = *after ? after + is_long : NULL;
    for (const struct option *option = known; option < known + COUNT(known); option++)
        if (is_long ? strlen(option->name) == length && !strncmp(option->name, word + 2, length)
                    : option->letter == word[1])
            return option;
    return NULL;
}

/* Each list has room for all the words. */
static void append(const char **list, size_t *count, const char *value) {
    list[(*count)++] = value;
}

static void take(struct options *options, enum option_bit bit, const char *value) {
    options->given |= bit | (bit == OPTION_MEMORY_LIMIT ? OPTION_CONTAIN : 0);
    if (bit == OPTION_CONFIG)
        options->config = value;
    else if (bit == OPTION_ENTRY)
        options->entry = value;
    else if (bit == OPTION_OUTPUT)
        options->output = value;
    else if (bit == OPTION_INCLUDE)
        append(options->includes, &options->include_count, value);
    else if (bit == OPTION_EXCLUDE)
        append(options->excludes, &options->exclude_count, value);
    else if (bit == OPTION_LIB)
        append(options->paths, &options->path_count, value);
    else if (bit == OPTION_PROPERTY)
        append(options->properties, &options->property_count, value);
}

static bool parse_next(struct options *options, const char *subcommand, unsigned allowed) {
    const char *word = *options->operands++;
    const char *value = NULL;
    const struct option *option = find_option(word, &value);
    if (option && option->value && !value && *options->operands)
        value = *options->operands++;
    if (!option)
        say("unknown option %s; see berth --help", word);
    else if (!(option->bit & allowed))
        say("--%s does not apply to berth %s", option->name, subcommand);
    else if (option->value ? !value || !*value : value != NULL)
        say("--%s takes %s", option->name, option->value ? option->value : "no value");
    else if (option->bit == OPTION_MEMORY_LIMIT && berth_parse_size(value, &options->memory_limit))
        say("--memory-limit: %s", berth_error());
    else {
        take(options, option->bit, value);
        return true;
    }
    return false;
}

bool options_parse(struct options *options, const char *subcommand, unsigned allowed,
                   char **words) {
    size_t count = 0;
    while (words[count])
        count++;
    /* The second spare slot is for the program's folder, which app_open adds. */
    options->paths = must(calloc(count + 2, sizeof(char *)));
    options->properties = must(calloc(count + 1, sizeof(char *)));
    options->includes = must(calloc(count + 1, sizeof(char *)));
    options->excludes = must(calloc(count + 1, sizeof(char *)));
    const char *trace = secure_getenv("BERTH_TRACE");
    if (trace && *trace && strcmp(trace, "0") != 0)
        options->given |= OPTION_TRACE;
    options->operands = words;
    for (const char *word; (word = *options->operands) && word[0] == '-' && word[1];) {
        if (strcmp(word, "--") == 0)
            return ++options->operands;
        if (!parse_next(options, subcommand, allowed))
            return false;
    }
    return true;
}
