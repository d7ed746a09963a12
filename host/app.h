/* An app's runtime, and which program TARGET runs there with which words. */
#ifndef BERTH_APP_H
#define BERTH_APP_H

#include "options.h"

#include <berth.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An app folder's runtime, and what TARGET means there. */
struct app {
    const struct options *options;
    /* May be NULL. Told of each file that the outcome depends on. */
    void (*on_input)(const char *path);
    berth_runtime *runtime;
    char *folder;         /* if it is set beforehand, so are `distrust` and `rest` */
    uint32_t distrust;    /* the runtime's flags for that folder */
    char *program_folder; /* the bin/ below it that holds TARGET, or NULL */
    char **launcher;      /* see launcher.h */
    bool is_quiet;        /* its notices have been given before */
    const char *target;   /* a file or a bare name; otherwise NULL */
    bool names_folder;
    char **rest; /* the operands after TARGET */

    /* Set by app_choose_program. */
    char *program;
    const char **argv;
    char **command;
    char *other_name;           /* argv[0], if it has been renamed */
    const char *pack_name;      /* what its user has typed, if this berth is inside a pack */
    const char *runtime_needed; /* by a pack's .NET program, for the report of a failure */
    bool may_mean_command;      /* a word was not a command, so a failure should list them */
};

/* Before app_open. It returns unless the same start of a process is remembered. */
void app_start_again(struct app *app);
/* Each gives 0, or reports the failure and gives the exit status. */
int app_open(struct app *app, berth_runtime *predecessor);
int app_choose_program(struct app *app);
/* The command that app_choose_program would take, or NULL. */
const char *app_chosen_command(const struct app *app);
/* Puts the words in the place of argv[0], if a program has been chosen. The first is the program.
 */
void app_replace_program(struct app *app, const char *const *words, size_t count);
/* Changes the last name of argv[0], which must be a path. */
void app_rename_program(struct app *app, const char *name);
/* The program that a setting names. The caller frees it. */
char *app_program_from_setting(const struct app *app, const char *section, const char *key,
                               const char *name);
/* Whether the app's own ini file has it. NULL stands for any section or key. */
bool app_has_own_setting(const struct app *app, const char *section, const char *key);
/* Reports a failure of libberth's to prepare or run the program, and gives the exit status. */
int app_report(const struct app *app, berth_status status);
/* After a failure: says what else a bare name may have been meant as. */
void app_suggest_other_meanings(const struct app *app, berth_status status);
/* Whether TARGET is a path to nothing, which it then reports. */
bool app_lacks_target(const struct app *app);
/* What the command line says of a context. The runtime adds what the settings say. */
berth_context_options app_context_options(const struct app *app, const char *name);
berth_status app_open_context(const struct app *app, berth_context **out);
/* How the options and the settings have the program run. */
berth_run_options app_run_options(const struct app *app, berth_context *context);
/* Reports options that cannot go together. */
bool has_conflict(const struct options *options);
void app_close(struct app *app);
/* A path in an ini file is relative to that file. The caller frees the result. */
char *path_in_setting(const berth_setting *setting, const char *path);

#endif
