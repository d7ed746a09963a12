/* The options of the command line, and their parser. */
#ifndef BERTH_OPTIONS_H
#define BERTH_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

enum option_bit {
    OPTION_CONFIG = 1 << 0,
    OPTION_LIB = 1 << 1,
    OPTION_ENTRY = 1 << 2,
    OPTION_PROPERTY = 1 << 3,
    OPTION_TRACE = 1 << 4,
    OPTION_CHECK_UNLOAD = 1 << 5,
    OPTION_WATCH = 1 << 6,
    OPTION_PROCESS = 1 << 7,
    OPTION_JSON = 1 << 8,
    OPTION_HELP = 1 << 9,
    OPTION_VERSION = 1 << 10,
    OPTION_NO_LOADERS = 1 << 11,
    OPTION_CONTAIN = 1 << 12,
    OPTION_MEMORY_LIMIT = 1 << 13,
    OPTION_CONTEXT = 1 << 14,
    OPTION_OUTPUT = 1 << 15,
    OPTION_WITH_LIBC = 1 << 16,
    OPTION_INCLUDE = 1 << 17,
    OPTION_EXCLUDE = 1 << 18,
    OPTION_RECORD = 1 << 19,
    OPTION_LIST = 1 << 20,
    OPTION_UNPACK = 1 << 21
};

struct options {
    unsigned given; /* of enum option_bit */
    const char *config;
    const char *entry;
    const char *output;
    size_t memory_limit;
    const char **paths; /* these five end with NULL */
    const char **properties;
    const char **includes;
    const char **excludes;
    char **operands;
    size_t path_count;
    size_t property_count;
    size_t include_count;
    size_t exclude_count;
};

/* Reads the words after the subcommand. `allowed` has a bit for each option that it takes. After a
 * mistake it tells the user and returns false. */
bool options_parse(struct options *options, const char *subcommand, unsigned allowed, char **words);

#endif
