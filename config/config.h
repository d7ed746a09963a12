/* The settings in force, merged from options, variables and berth.ini files. This part imports
 * nothing from bootstrap/. docs/configuration.md gives the syntax and the order of the layers. */
#ifndef BERTH_CONFIG_H
#define BERTH_CONFIG_H

#include <stdbool.h>
#include <stddef.h>

enum {
    CONFIG_MAX_LINE = 4096,
    CONFIG_MAX_FILE = 1 << 20,
    CONFIG_MAX_SETTINGS = 10000,
    CONFIG_MAX_EXPANDED = 16 << 20 /* all values together */
};

#define CONFIG_LOADER_PREFIX "loader "

struct setting {
    char *section;  /* lower case */
    char *key;      /* lower case, except in [environment]; "" marks a [loader] heading */
    char *spelling; /* the key as it was typed */
    char *raw;      /* the value as it was typed, without its comment */
    char *value;    /* unquoted and expanded; a search path is absolute */
    char *origin;   /* the file's path, or a word such as "option" */
    char *folder;   /* what a relative path in it is relative to; NULL for the current folder */
    unsigned line;  /* 0 if it is not from a file */
    unsigned layer;
    bool expanding;           /* its value is being worked out, so no variable may stand for it */
    struct setting **repeats; /* in a key's first setting: its later ones */
    size_t repeat_count;
};

enum config_snapshot {
    SNAPSHOT_AUTO,
    SNAPSHOT_YES,
    SNAPSHOT_NO
};

struct config {
    struct setting **settings; /* in order of precedence */
    size_t count;
    void *by_key;         /* each key's first setting, for tsearch */
    size_t expanded_size; /* of all values so far, against CONFIG_MAX_EXPANDED */
    unsigned layer;       /* rises with each file that is read */
    char *app_folder;
    enum config_snapshot snapshot;
    int unload_timeout_ms;
    char *notices;    /* lines for the user, or NULL */
    bool has_guessed; /* a path was not taken as typed, so the result depends on what exists */
    bool is_packed;
    bool inherit;
    bool contained;
    size_t memory_limit;
    const char *(*variable)(const char *name); /* reads the environment; NULL for secure_getenv */
    char *error;                               /* of the last failure; NULL if memory ran out */
};

/* Where settings come from, in order of precedence. Each may be NULL. */
struct config_sources {
    const char *app_folder; /* absolute */
    const char *const *paths;
    const char *const *properties;
    const char *entry;
    const char *path_variable; /* the value of BERTH_PATH */
    const char *app_file;
    bool app_file_required;
    const char *user_file;
    const char *system_file;
    bool is_packed; /* as BERTH_RUNTIME_PACKED */
    const char *(*variable)(const char *name);
};

/* Fills a zeroed config. Free it with config_free whatever the result. */
bool config_load(struct config *config, const struct config_sources *sources);
/* Fills a zeroed config with one section of "KEY=VALUE" strings, which are taken as they are. */
bool config_load_keys(struct config *config, const char *section, const char *const *keys);
void config_free(struct config *config);

/* Value number `index` of a key, or NULL. */
const struct setting *config_find(const struct config *config, const char *section, const char *key,
                                  size_t index);
const char *config_value(const struct config *config, const char *section, const char *key);
const char *config_app_name(const struct config *config);

/* Whether they differ only in the case of ASCII letters. strcasecmp follows the host's locale, and
 * in a Turkish one "I" is not "i". */
bool config_same_word(const char *one, const char *other);

/* Splits at blanks outside quotes into one block for free(). With a config, ${NAME} expands and
 * stays inside its word. On failure gives NULL and sets *error, which the caller frees. */
char **config_split(const struct config *config, const char *text, char **error);

/* The first shell operator outside quotes in a command, such as && or >; or NULL. */
const char *config_shell_operator(const char *command);

/* `path` made absolute against `folder`, or the current folder if that is NULL. */
char *config_absolute_path(const char *folder, const char *path);
/* The setting's value as an absolute path. */
char *config_setting_path(const struct setting *setting);

#define CONFIG_SIZE_FORM "a size with its unit, such as 64K, 512M or 1.5G"
/* The units are powers of 1,024. A bare number is bytes, and must be 0 or at least 64 KiB. */
bool config_parse_size(const char *text, size_t *size);

/* The candidate that `word` is most likely a slip for, or NULL. The list ends with NULL. */
const char *config_nearest(const char *word, const char *const *candidates);

#endif
