/* The parts of berth shell. */
#ifndef BERTH_SHELL_H
#define BERTH_SHELL_H

#include "app.h"
#include "macros.h"
#include "options.h"

#include <berth.h>
#include <stdbool.h>

/* A context or an object, by the name that the user gave it. */
struct named {
    struct named *next;
    char *name;
    berth_context *context; /* NULL for an object */
    berth_handle object;
};

struct shell {
    const struct app *app;
    berth_runtime *runtime;
    struct named *contexts;
    struct named *objects;
    unsigned line; /* 0 at a terminal */
    bool ended;
};

/* shell.c */
/* Reports why the line fails, and gives false. */
bool shell_fail(const struct shell *shell, const char *format, ...) PRINTF(2, 3);
/* Reports libberth's failure, if it is one. */
bool shell_check(const struct shell *shell, berth_status status);
struct named *named_find(struct named *list, const char *name);
struct named *named_add(struct named **list, const char *name);
void named_remove(struct named **list, struct named *entry);

/* Commands get the words after their name. */

/* shell_contexts.c */
/* Reports a name that is unknown. */
berth_context *shell_context(const struct shell *shell, const char *name);
bool shell_load(struct shell *shell, char **words);
bool shell_list(struct shell *shell, char **words);
bool shell_why(struct shell *shell, char **words);
bool shell_unload(struct shell *shell, char **words);
bool shell_reset(struct shell *shell, char **words);
bool shell_contain(struct shell *shell, char **words);
bool shell_usage(struct shell *shell, char **words);
bool shell_checkpoint(struct shell *shell, char **words);
bool shell_restore(struct shell *shell, char **words);
bool shell_terminate(struct shell *shell, char **words);
bool shell_collect(struct shell *shell, char **words);

/* shell_calls.c */
bool shell_call(struct shell *shell, char **words);
bool shell_new(struct shell *shell, char **words);
bool shell_drop(struct shell *shell, char **words);
int command_shell(const struct options *options);

#endif
