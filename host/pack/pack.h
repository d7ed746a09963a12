/* A pack while it is being put together. Nothing is written until all is known, so a failure up to
 * then just ends the command. A **place** is a path among the pack's files. */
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
    uint32_t traits; /* of it and its libraries */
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
    bool is_walked; /* a folder with all that it has */
    bool is_listed; /* a folder that is not whole, but whose packed files the program must see in it
                     */
    bool is_examined; /* for what it needs */
    bool is_berths;   /* one of berth's own files, which are no secret */
    bool is_code;     /* a start may well need it: a program, a library, the settings */
};

struct exclude;

struct pack {
    struct app *app;
    berth_context *context;
    char *root; /* the app's real folder, or a lone program's prefix */
    char *top;  /* the one that lies at "app": that, or one above it */
    bool has_data;
    bool with_libc;
    bool is_private; /* see privacy.c */
    char *output;    /* its real path */
    struct strings includes;
    struct strings include_folders; /* one for each */
    bool has_mirror;                /* see mirror.h */
    struct strings
        mirrored; /* paths that go there, with all that is below them, besides the system's */
    bool redirects_paths;
    bool has_builds; /* in glibc-hwcaps */
    bool starts_context;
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
    bool needs_loaders; /* one of the app's runs a program */
    char *runtime;      /* of .NET */

    char *name;
    struct buffer launcher; /* the words by which a program reaches berth */
    struct buffer note;
};

/* Reports the failure and exits. */
_Noreturn void give_up(int status, const char *format, ...) PRINTF(2, 3);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_word(struct buffer *buffer, enum tag tag, const char *text);
/* It takes the string over. */
void strings_add(struct strings *strings, char *string);
struct buffer read_whole(const char *path);
char *real_path(const char *path);
/* Whether the words have one with that tag and text. */
bool buffer_has_word(const struct buffer *buffer, enum tag tag, const char *text);
bool has_suffix(const char *text, const char *suffix);

#endif
