/* An app as the command sees it: its folder, its runtime, and the program and arguments that TARGET
 * stands for. A subcommand calls app_open, then app_choose_program if it needs a program, and at
 * last app_close. */
#ifndef BERTH_APP_H
#define BERTH_APP_H

#include "options.h"

#include <berth.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct app {
    const struct options *options;
    /* Called with each file that the outcome depends on. May be NULL. */
    void (*on_input)(const char *path);
    berth_runtime *runtime;
    /* A caller that sets `folder` before app_open must set `distrust` and `rest` too. */
    char *folder;
    uint32_t distrust;    /* the runtime's flags for that folder */
    char *program_folder; /* the bin/ below it that holds TARGET, or NULL */
    char **launcher;      /* see launcher.h */
    bool is_quiet;        /* print no notices, since an earlier runtime has given them */
    const char *target;   /* a file or a bare name; otherwise NULL */
    bool names_folder;    /* TARGET is a folder */
    char **rest;          /* the operands after TARGET */

    /* Set by app_choose_program, or for a pack by commands/packed.c. */
    char *program;
    const char **argv;
    char **command;             /* the words of the chosen [commands] entry, or NULL */
    char *other_name;           /* argv[0], if it has been renamed */
    const char *pack_name;      /* the name that the user typed, if this berth is inside a pack */
    const char *runtime_needed; /* the .NET runtime that a pack needs, named after a failure */
    bool may_mean_command;      /* TARGET is a bare name, so a failure lists the commands */
};

/* If libberth remembers this start of a process, replaces berth with that process at once.
 * Otherwise it returns. Call it before app_open. */
void app_start_again(struct app *app);
/* These two return 0, or report the failure and return the exit status. */
int app_open(struct app *app, berth_runtime *predecessor);
int app_choose_program(struct app *app);
/* The command that app_choose_program would take, or NULL. */
const char *app_chosen_command(const struct app *app);
/* Makes words[0] the program. The words replace argv[0], or go before `rest` if no program has been
 * chosen yet. */
void app_replace_program(struct app *app, const char *const *words, size_t count);
/* Replaces the last component of argv[0], which must be a path. */
void app_rename_program(struct app *app, const char *name);
/* The program that `name` means in that setting: a path starts from the setting's ini file. The
 * caller frees the result. */
char *app_program_from_setting(const struct app *app, const char *section, const char *key,
                               const char *name);
/* Whether the app's own ini file has the setting. NULL stands for any section or key. */
bool app_has_own_setting(const struct app *app, const char *section, const char *key);
/* Reports a failure of libberth's to prepare or run the program, and gives the exit status. */
int app_report(const struct app *app, berth_status status);
/* After a failure: says what else a bare name may have been meant as. */
void app_suggest_other_meanings(const struct app *app, berth_status status);
/* Whether TARGET is a path that does not exist. If so, it tells the user. */
bool app_lacks_target(const struct app *app);
/* The context options from the command line. The runtime adds those from the settings. */
berth_context_options app_context_options(const struct app *app, const char *name);
berth_status app_open_context(const struct app *app, berth_context **out);
/* Chooses between a context and a process, from the options and the settings. */
berth_run_options app_run_options(const struct app *app, berth_context *context);
/* Whether some options cannot go together. If so, it tells the user. */
bool has_conflict(const struct options *options);
void app_close(struct app *app);
/* A path in an ini file is relative to that file. The caller frees the result. */
char *path_in_setting(const berth_setting *setting, const char *path);

#endif
