/* berth run, for the berth inside a pack. pack/gather.c writes its command line.
 *
 * The launcher's words are followed by PACKED_APP or PACKED_PROGRAM; the .NET runtime that the pack
 * needs, or ""; the name of the link that has led to the pack, or ""; a table; and the user's
 * arguments. A row of the table has a count, a command's name or "", and that many words, which
 * take the place of the command's program. A count of 0 ends the table. */
#include "app.h"
#include "commands.h"
#include "launcher.h"
#include "pack/format.h"
#include "report.h"

#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static size_t count_of(char **row) {
    return launcher_number(row[0]);
}

/* Most starts have no command. They avoid strcasecmp, which would fault in one more part of
 * libc. */
static bool is_row_of(char **row, const char *command) {
    return *command ? strcasecmp(row[1], command) == 0 : !*row[1];
}

/* The command's row. Returns the table's end if there is none, or if `command` is NULL. */
static char **find_row(char **row, const char *command) {
    while (count_of(row) && (!command || !is_row_of(row, command)))
        row += 2 + count_of(row);
    return row;
}

static int choose_program(struct app *app, char **table, const char *name) {
    const char *command = app_chosen_command(app);
    char **row = find_row(table, command ? command : "");
    int code = command || !count_of(row) ? app_choose_program(app) : 0;
    if (!code && count_of(row))
        app_replace_program(app, (const char *const *)row + 2, count_of(row));
    if (!code && *name && count_of(row) == 1) /* a script's interpreter keeps its name */
        app_rename_program(app, name);
    return code;
}

/* Only the start of a process is remembered. A lone program without settings cannot be one here,
 * since the stub would have started it without berth. */
static bool may_run_as_process(const struct app *app) {
    const char *settings = app->options->config;
    return app->names_folder || !settings || strcmp(settings, _PATH_DEVNULL) != 0;
}

int command_packed(struct app *app) {
    const char *runtime = app->rest[1];
    const char *name = app->rest[2];
    char **table = app->rest + 3;
    const char *pack = getenv(PACK_VARIABLE);
    app->pack_name = *name || !pack ? name : basename(pack);
    app->names_folder = strcmp(app->rest[0], PACKED_APP) == 0;
    app->rest = find_row(table, NULL) + 1;
    if (!*name && may_run_as_process(app))
        app_start_again(app);
    int code = app_open(app, NULL);
    code = code ? code : choose_program(app, table, name);
    app->runtime_needed = *runtime ? runtime : NULL;
    code = code ? code : run_program(app);
    app_close(app);
    return code;
}
