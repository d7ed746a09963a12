/* What the files of config/ share. layers.c drives a load: ini_file.c reads each file into the list
 * of store.c, expand.c and folders.c work out the values, and schema.c checks them. */
#ifndef BERTH_CONFIG_INTERNAL_H
#define BERTH_CONFIG_INTERNAL_H

#include "config.h"

#include <stdio.h>

/* Where a setting or an error comes from. The members are those of struct setting. */
struct place {
    const char *origin;
    const char *folder;
    unsigned line;
};

/* store.c. These two set config->error and return false. */
bool config_fail(struct config *config, const struct place *place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool config_fail_at(struct config *config, const struct setting *setting, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Adds a line to config->notices. */
void config_notice(struct config *config, const struct setting *setting, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Inserts a copy of setting number `index` just after it, with `value` as its value. It takes
 * `value` over, even on failure. */
bool config_insert_copy(struct config *config, size_t index, char *value);
/* Stores a line of a file, unless an earlier layer overrides it or a pack has no use for it. */
bool config_add(struct config *config, const struct place *place, const char *section,
                const char *key, const char *raw);
/* Stores a value that needs no unquoting or expansion. */
bool config_add_literal(struct config *config, const char *origin, const char *section,
                        const char *key, const char *value);
void config_lower(char *text);

/* schema.c */
bool schema_is_loader(const char *section);
/* Whether a key only says where files are found, and so has done its work once an app is packed. */
bool schema_is_for_finding(const char *section, const char *key);
/* Whether the setting is a `path` of [search] or of a path loader, which folders.c expands. */
bool schema_names_folders(const struct config *config, const struct setting *setting);
bool schema_repeats(const char *section, const char *key);
bool schema_check_section(struct config *config, const struct place *place, const char *section);
bool schema_check_key(struct config *config, const struct place *place, const char *section,
                      const char *key);
/* Checks the expanded values and fills in the typed members of the config. */
bool schema_interpret(struct config *config);

/* ini_file.c. Each reads one layer. */
bool config_read_file(struct config *config, const char *path, bool required);
bool config_read_text(struct config *config, const struct place *file, const char *text,
                      size_t size);

/* expand.c */
bool config_expand_all(struct config *config);
/* Writes the character or the ${NAME} at *text, and steps over it. */
bool config_expand_next(const struct config *config, const char **text, FILE *out, char **error);
/* Unquotes and expands `text`, and blames `setting` for any error. The caller frees the result,
 * which is NULL after a failure. */
char *config_expand_text(struct config *config, const struct setting *setting, const char *text);
bool config_has_variable(const struct config *config, const char *name);
/* For a text that begins with "${": what follows the matching brace, or NULL. */
const char *config_variable_end(const char *text);
/* Sets *error and returns false. */
bool config_format_error(char **error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* folders.c. Gives the setting at that index its first folder, and repeats it for the others. */
bool folders_expand(struct config *config, size_t index);

/* habits.c */
enum {
    CONFIG_MAX_NAME = 129
};
/* If the text begins with $NAME, copies NAME and gives its length with the $; otherwise 0. */
size_t habits_bare_name(const char *text, char name[CONFIG_MAX_NAME]);
/* The same, but only for a variable that is set and begins a path, as in $HOME/data. */
size_t habits_path_variable(const struct config *config, const char *text,
                            char name[CONFIG_MAX_NAME]);
/* A copy of an [environment] entry's text, with ${NAME} for each $NAME that is clearly meant as a
 * variable. The caller frees it. */
char *habits_in_environment(struct config *config, const struct setting *setting);
/* Steps over a quoted text, a ${...}, or else one character. */
const char *habits_skip_group(const char *at);

#endif
