/* Choosing the subcommand. */
#include "commands/commands.h"
#include "launcher.h"
#include "macros.h"
#include "options.h"
#include "report.h"
#include "shell/shell.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: berth run     [OPTION...] [TARGET] [ARG...]   run a program with the app's libraries\n"
    "       berth explain [OPTION...] [TARGET]   what would load, from where and why\n"
    "       berth config  [OPTION...] [TARGET]   the settings in force, and their origins\n"
    "       berth shell   [OPTION...]            load, call, list and unload by hand\n"
    "       berth pack    [OPTION...] -o OUT [TARGET]   make one file, or OUT/, that runs "
    "elsewhere\n"
    "\n"
    "TARGET is a file, an app folder, a command from berth.ini or a program's name.\n"
    "Without one, [app] program runs. Options end at TARGET or --.\n"
    "\n"
    "  -c, --config FILE          read FILE instead of the app folder's berth.ini\n"
    "  -L, --lib DIR              search DIR first; repeatable\n"
    "  -e, --entry SYMBOL         the shared object's entry point\n"
    "  -D, --property KEY=VALUE   set a property; repeatable\n"
    "      --trace                show each phase and resolution with its time\n"
    "      --check-unload         run: verify the unload, or list what holds it up\n"
    "      --watch                run: reload the program when its files change\n"
    "      --contain              run, shell: give the program its own heap, descriptors and\n"
    "                             threads, and show the backtrace of a crash\n"
    "      --memory-limit SIZE    run, shell: the same, with at most that much memory\n"
    "      --context              run, explain: an executable in a context, not as a process\n"
    "      --process              run, explain: an executable as a process in any case\n"
    "  -o, --output OUT           pack: the file to write, or with a / at its end the folder\n"
    "      --with-libc            pack: bring glibc too\n"
    "      --include PATTERN      pack: also take these files, or this library; repeatable\n"
    "      --exclude PATTERN      pack: leave these to the system; repeatable\n"
    "      --record               pack: run it once, with ARGs, and take what it opens\n"
    "      --list, --unpack       pack: TARGET is a pack; show what it has, or write it to OUT\n"
    "      --json                 explain, config, pack: print JSON\n"
    "      --no-loaders           config: open no loader, so that none of the app's code runs\n"
    "  -h, --help                 show this text\n"
    "      --version              show the version\n"
    "\n"
    "Exit status: the program's own; 125 for berth's failure; 126 if the program cannot\n"
    "run; 127 if it or a dependency is not found. See berth(1) and berth.ini(5).\n";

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

static int print_about(bool help) {
    if (help)
        fputs(usage, stdout);
    else
        printf("berth %s\n", berth_version());
    return finish_output(0);
}

static int dispatch(const struct subcommand *subcommand, char **argv) {
    static struct options options;
    if (!options_parse(&options, subcommand->name, subcommand->allowed, argv + 2))
        return EXIT_BERTH;
    if (options.given & (OPTION_HELP | OPTION_VERSION))
        return print_about(options.given & OPTION_HELP);
    setenv("BERTH_VERSION", berth_version(), 1);
    int status = subcommand->run(&options);
    /* A program's output is its own affair. */
    return subcommand->run == command_run ? status : finish_output(status);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_BERTH;
    }
    if (strcmp(argv[1], LAUNCHER_WORD) == 0)
        return command_for_process(argv);
    for (size_t i = 0; i < COUNT(subcommands); i++)
        if (strcmp(argv[1], subcommands[i].name) == 0)
            return dispatch(&subcommands[i], argv);
    bool help = !strcmp(argv[1], "-h") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "help");
    if (help || strcmp(argv[1], "--version") == 0)
        return print_about(help);
    say("'%s' is not one of run, explain, config, shell and pack, which come first; see berth "
        "--help",
        argv[1]);
    return EXIT_BERTH;
}
