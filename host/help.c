/* The help texts, as tables of subcommands and options. options.c has the table that is parsed, so
 * a new option needs a row in both. */
#include "help.h"

#include "macros.h"
#include "options.h"

#include <string.h>

static const struct {
    const char *name;
    const char *operands;
    const char *summary;
    const char *details;
} commands[] = {
    {"run", "[TARGET] [ARG...]", "run a program with the app's libraries",
     "An executable runs as a process, and anything else in a context of its own.\n"
     "  berth run hello.c       berth run -L lib sqlite3       berth run shop/ web\n"},
    {"explain", "[TARGET]", "show what would load, from where and why",
     "None of the program's code runs. It lists all that is missing.\n"
     "  berth explain sqlite3       berth explain --json shop/\n"},
    {"config", "[TARGET]", "show the settings in force, and their origins",
     "Each setting comes with its file and line. See berth.ini(5).\n"
     "  berth config shop/\n"},
    {"shell", "", "load, call and unload libraries by hand",
     "It reads commands from the terminal or a pipe. Its `help` lists them.\n"
     "  printf 'load a libm.so.6\\nlist\\n' | berth shell\n"},
    {"pack", "-o OUT [TARGET] [ARG...]", "make one file that runs elsewhere",
     "The pack has the program, its libraries and an app folder's data. See berth-pack(7).\n"
     "  berth pack -o db sqlite3       berth pack --with-libc --record -o git git clone a b\n"},
};

static const struct {
    unsigned bit;
    const char *form;
    const char *meaning;
} options[] = {
    {OPTION_OUTPUT, "-o, --output OUT", "the file to write, or with a / at its end the folder"},
    {OPTION_WITH_LIBC, "    --with-libc", "bring glibc too"},
    {OPTION_RECORD, "    --record", "run the program once, with ARGs, and take what it needs"},
    {OPTION_INCLUDE, "    --include PATTERN", "also take these files, or this library; repeatable"},
    {OPTION_EXCLUDE, "    --exclude PATTERN", "leave these to the system; repeatable"},
    {OPTION_LIST, "    --list", "TARGET is a pack; show what it has"},
    {OPTION_UNPACK, "    --unpack", "TARGET is a pack; write it to OUT as a folder"},
    {OPTION_CONFIG, "-c, --config FILE", "read FILE instead of the app folder's berth.ini"},
    {OPTION_LIB, "-L, --lib DIR", "search DIR first; repeatable"},
    {OPTION_ENTRY, "-e, --entry SYMBOL", "the shared object's entry point"},
    {OPTION_PROPERTY, "-D, --property KEY=VALUE", "set a property; repeatable"},
    {OPTION_WATCH, "    --watch", "reload the program when its files change"},
    {OPTION_CHECK_UNLOAD, "    --check-unload", "verify the unload, or list what holds it up"},
    {OPTION_CONTAIN, "    --contain", "use a contained context, and show a crash's backtrace"},
    {OPTION_MEMORY_LIMIT, "    --memory-limit SIZE", "the same, with at most that much memory"},
    {OPTION_CONTEXT, "    --context", "run an executable in a context, not as a process"},
    {OPTION_PROCESS, "    --process", "run an executable as a process in any case"},
    {OPTION_NO_LOADERS, "    --no-loaders", "open no loader, so that none of the app's code runs"},
    {OPTION_JSON, "    --json", "print JSON"},
    {OPTION_TRACE, "    --trace", "show each phase and resolution with its time"},
    {OPTION_HELP, "-h, --help", "show this text"},
    {OPTION_VERSION, "    --version", "show the version"},
};

static const char about_target[] =
    "TARGET is a file, an app folder, a command from berth.ini or a program's name.\n"
    "Without one, it is [app] program. Options end at TARGET or --.\n";

void print_overview(FILE *out) {
    fputs("Usage: berth COMMAND [OPTION...] [TARGET]\n\n", out);
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(out, "  berth %-9s %s\n", commands[i].name, commands[i].summary);
    fprintf(
        out,
        "\n%s\n"
        "`berth COMMAND --help` lists a command's options. See also berth(1) and berth.ini(5).\n"
        "The exit status is the program's own; 125 for berth's failure; 126 if the program\n"
        "cannot run; 127 if it or a dependency is not found.\n",
        about_target);
}

void print_command_help(const char *command, unsigned allowed) {
    size_t at = 0;
    while (at + 1 < COUNT(commands) && strcmp(commands[at].name, command) != 0)
        at++;
    printf("Usage: berth %s [OPTION...] %s\n       %s\n\n%s\n", command, commands[at].operands,
           commands[at].summary, commands[at].details);
    if (*commands[at].operands)
        puts(about_target);
    for (size_t i = 0; i < COUNT(options); i++)
        if (options[i].bit & allowed)
            printf("  %-26s %s\n", options[i].form, options[i].meaning);
}
