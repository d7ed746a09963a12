/* The entry point of the berth command. It chooses the subcommand, parses the options that this one
 * allows, and runs it. */
#include "commands/commands.h"
#include "help.h"
#include "launcher.h"
#include "macros.h"
#include "options.h"
#include "report.h"
#include "shell/shell.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COMMON = OPTION_CONFIG | OPTION_LIB | OPTION_ENTRY | OPTION_PROPERTY | OPTION_TRACE |
             OPTION_HELP | OPTION_VERSION,
    PACKING = OPTION_OUTPUT | OPTION_WITH_LIBC | OPTION_INCLUDE | OPTION_EXCLUDE | OPTION_RECORD |
              OPTION_LIST | OPTION_UNPACK,
    CONTAINING = OPTION_CONTAIN | OPTION_MEMORY_LIMIT,
    CHOOSING_THE_WAY = OPTION_CONTEXT | OPTION_PROCESS | OPTION_CHECK_UNLOAD | CONTAINING
};

static const struct subcommand {
    const char *name;
    int (*run)(const struct options *options);
    unsigned allowed;
} subcommands[] = {
    {"run", command_run, COMMON | OPTION_WATCH | CHOOSING_THE_WAY},
    {"explain", command_explain, COMMON | CHOOSING_THE_WAY | OPTION_JSON},
    {"config", command_config, COMMON | OPTION_JSON | OPTION_NO_LOADERS},
    {"shell", command_shell, COMMON | CONTAINING},
    {"pack", command_pack,
     COMMON | PACKING | OPTION_JSON | (CHOOSING_THE_WAY & ~OPTION_CHECK_UNLOAD)},
};

static int finish_output(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("cannot write the output: %m");
    return EXIT_BERTH;
}

static int print_version(void) {
    printf("berth %s\n", berth_version());
    return finish_output(0);
}

/* Prints the overview if `subcommand` is NULL. */
static int print_help(const struct subcommand *subcommand) {
    if (subcommand)
        print_command_help(subcommand->name, subcommand->allowed);
    else
        print_overview(stdout);
    return finish_output(0);
}

static const struct subcommand *subcommand_named(const char *name) {
    for (size_t i = 0; name && i < COUNT(subcommands); i++)
        if (strcmp(name, subcommands[i].name) == 0)
            return &subcommands[i];
    return NULL;
}

static int dispatch(const struct subcommand *subcommand, char **argv) {
    static struct options options;
    if (!options_parse(&options, subcommand->name, subcommand->allowed, argv + 2))
        return EXIT_BERTH;
    if (options.given & OPTION_HELP)
        return print_help(subcommand);
    if (options.given & OPTION_VERSION)
        return print_version();
    setenv("BERTH_VERSION", berth_version(), 1);
    int status = subcommand->run(&options);
    /* After `berth run` the output is the program's, so a failure to write it is not berth's. */
    return subcommand->run == command_run ? status : finish_output(status);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_BERTH;
    }
    if (strcmp(argv[1], LAUNCHER_WORD) == 0)
        return command_for_process(argv);
    if (subcommand_named(argv[1]))
        return dispatch(subcommand_named(argv[1]), argv);
    if (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "help"))
        return print_help(subcommand_named(argv[2]));
    if (strcmp(argv[1], "--version") == 0)
        return print_version();
    say("'%s' is not one of run, explain, config, shell and pack, which come first; see berth "
        "--help",
        argv[1]);
    return EXIT_BERTH;
}
