/* Finds and takes what the pack runs. Each such program is a **start**: TARGET's program and, for
 * an app folder, each of its commands. */
#ifndef BERTH_PACK_STARTS_H
#define BERTH_PACK_STARTS_H

#include "pack.h"

struct start {
    char *command; /* "" for the program that runs without one */
    char *program; /* as the loaders are asked for it */
    char *path;    /* what they find; for a script, its interpreter; NULL if they give bytes */
    char *script;  /* or NULL */
    struct strings script_words; /* those after the interpreter's name; the last is the script */
    bool is_process;
    bool is_claimed; /* its loader runs it */
    bool is_systems;
    struct buffer words; /* for the note, once it is taken */
};

struct starts {
    struct start *items;
    size_t count;
    bool takes_commands; /* the pack's first argument may name a command */
    const char *command; /* the one that TARGET has chosen, or NULL */
};

/* Asks libberth how each start would run. Nothing is taken yet. */
struct starts find_starts(struct pack *pack);
/* If *program leads to a pack, replaces it with the program of that name in PATH, or gives up.
 * After `berth pack -o jq jq` that name leads to the pack, but still means the program. */
void pass_over_packs(const struct pack *pack, char **program);
void take_start(struct pack *pack, struct start *start);

#endif
