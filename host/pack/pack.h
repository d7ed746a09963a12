/* The state of a pack while it is being put together, and helpers for all its parts. Nothing is
 * written until all is known, so a failure up to then just ends the command. A **place** is a path
 * among the pack's files. To **take** a file is to add it to the pack. */
#ifndef BERTH_PACK_PACK_H
#define BERTH_PACK_PACK_H

#include "app.h"
#include "archive.h"
#include "format.h"
#include "macros.h"

#include <berth.h>
#include <stdbool.h>
#include <stdint.h>

#define PROGRAMS_PLACE "bin"

struct buffer {
    char *bytes;
    size_t size;
};

struct strings {
    char **items;
    size_t count;
};

/* An executable that can be given a stub. */
struct program {
    struct buffer note; /* the words; at first, only those of its libraries */
    uint64_t thread_local_size;
    uint32_t traits; /* BERTH_TRAIT_*, of it and its libraries */
    bool has_packed_libraries;
    bool needs_systems_libraries;
    bool is_berth;
    bool runs_in_context;
    bool has_stub;
};

struct pack_entry {
    char *place;
    char *source;  /* its real file, or the text of its link; NULL if the place tells it */
    char *bytes;   /* in place of the file's */
    uint64_t size; /* without a stub */
    struct program *program;
    enum entry_kind kind;
    uint32_t mode;  /* its permissions */
    int64_t time;   /* of its last change; 0 if it has none */
    uint64_t hash;  /* for the inventory, once it is written */
    bool is_walked; /* a folder that is taken whole */
    /* A folder that is not whole, but whose packed files the program must see when it lists it. */
    bool is_listed;
    bool is_examined; /* its libraries have been looked for */
    bool is_berths;   /* one of berth's own files, which are no secret */
    bool is_code;     /* a start may well need it: a program, a library, the settings */
};

struct exclude;

struct pack {
    struct app *app;
    berth_context *context;
    char *root;            /* the app's real folder, or a lone program's prefix */
    char *top;             /* the folder whose place is "app": `root`, or one above it */
    bool takes_app_folder; /* the whole app folder is taken */
    bool with_libc;
    bool is_private; /* see privacy.c */
    char *output;    /* its real path */
    struct strings includes;
    struct strings include_folders; /* the folder that each include starts from */
    bool has_mirror;                /* see mirror.h */
    /* Paths that go into the mirror with all that is below them, besides the system's. */
    struct strings mirrored;
    bool redirects_paths; /* the stub leads the programs' paths into the mirror */
    bool has_builds;      /* some library has builds in glibc-hwcaps */
    bool starts_context;  /* some program runs inside the packed berth */
    /* While the files of a recorded run are taken: whether to leave one out. */
    bool (*vetoes)(struct pack *pack, const char *path);
    struct strings left_out;         /* by a recording: a path and its reason in turn */
    struct buffer systems_libraries; /* words of the note */
    struct exclude *excludes;        /* see excludes.c */

    void *entries;           /* for tsearch, in the order of a walk */
    void *library_names;     /* likewise; see libraries.c */
    struct buffer redirects; /* libraries for the note of each program */
    uint32_t traits;         /* of all modules */
    uint32_t oldest_glibc;
    bool has_libraries;
    bool has_berth;
    bool has_programs;  /* that were included by name */
    bool needs_loaders; /* one of the app's loaders runs a program */
    char *runtime;      /* of .NET */

    char *name;
    struct buffer launcher; /* the words by which a program reaches berth */
    struct buffer note;
};

/* Reports the failure and exits. */
_Noreturn void give_up(int status, const char *format, ...) PRINTF(2, 3);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_word(struct buffer *buffer, enum tag tag, const char *text);
/* The list takes the string over. NULL counts as a failed allocation. */
void strings_add(struct strings *strings, char *string);
/* These two give up if they fail. A NUL follows the bytes of a buffer. */
struct buffer read_whole(const char *path);
char *real_path(const char *path);
/* Whether the words have one with that tag and text. */
bool buffer_has_word(const struct buffer *buffer, enum tag tag, const char *text);
bool has_suffix(const char *text, const char *suffix);

#endif
