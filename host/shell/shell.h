/* What the files of berth shell share: the shell's state, its lists of named things, and the
 * function of each command. */
#ifndef BERTH_SHELL_H
#define BERTH_SHELL_H

#include "app.h"
#include "macros.h"
#include "options.h"

#include <berth.h>
#include <stdbool.h>

/* A context, an object or a saved state, by the name that the user gave it. */
struct named {
    struct named *next;
    char *name;
    berth_context *context;
    berth_handle object;
    berth_checkpoint *state;
};

enum {
    MOST_WORDS = 100
};

struct shell {
    const struct app *app;
    berth_runtime *runtime;
    struct named *contexts;
    struct named *objects;
    struct named *states;
    unsigned line; /* the current line's number; 0 at a terminal */
    bool ended;    /* by `quit` */
};

/* shell.c */
/* Reports why the line fails, and gives false. */
bool shell_fail(const struct shell *shell, const char *format, ...) PRINTF(2, 3);
/* True for BERTH_OK. Otherwise it reports libberth's error. */
bool shell_check(const struct shell *shell, berth_status status);
struct named *named_find(struct named *list, const char *name);
struct named *named_add(struct named **list, const char *name);
/* Also closes the entry's context, object or state. */
void named_remove(struct named **list, struct named *entry);

/* A command gets the words after its name, and returns whether it has succeeded. */

/* contexts.c */
/* Opens a context and loads `module`, unless that is NULL. The new context replaces one of the same
 * name that is gone. */
bool shell_add_context(struct shell *shell, berth_context_options options, const char *module);
/* The context of that name. If there is none, it tells the user and returns NULL. */
berth_context *shell_context(const struct shell *shell, const char *name);
bool shell_load(struct shell *shell, char **words);
bool shell_list(struct shell *shell, char **words);
bool shell_why(struct shell *shell, char **words);
bool shell_unload(struct shell *shell, char **words);
bool shell_reset(struct shell *shell, char **words);

bool shell_usage(struct shell *shell, char **words);

bool shell_terminate(struct shell *shell, char **words);
bool shell_collect(struct shell *shell, char **words);

/* contained.c */
bool shell_contain(struct shell *shell, char **words);
bool shell_checkpoint(struct shell *shell, char **words);
bool shell_restore(struct shell *shell, char **words);
bool shell_forget(struct shell *shell, char **words);
bool shell_give(struct shell *shell, char **words);
bool shell_take(struct shell *shell, char **words);

/* calls.c */
bool shell_call(struct shell *shell, char **words);
bool shell_new(struct shell *shell, char **words);
bool shell_drop(struct shell *shell, char **words);
int command_shell(const struct options *options);

#endif
