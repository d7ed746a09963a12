/* What the files of the source loader share. The loader compiles C and C++ into shared objects.
 * source.c prepares a job, cache.c looks for an earlier result, and otherwise compile.c makes
 * one. */
#ifndef BERTH_SOURCE_LOADER_H
#define BERTH_SOURCE_LOADER_H

#include "berth_loader.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

/* bytes.c */
struct bytes {
    char *data; /* malloc'd, with a NUL after the end */
    size_t size;
};
/* On failure these two leave the cause in errno. */
bool bytes_read(const char *path, struct bytes *out);
bool bytes_write(int file, const void *data, size_t size);

/* A list of strings that it owns, ending with NULL. Once memory has run out `failed` stays set, so
 * a caller need check only at the end. */
struct words {
    char **items;
    size_t count;
    bool failed;
};
void words_add(struct words *words, const char *format, ...) __attribute__((format(printf, 2, 3)));
void words_add_all(struct words *words, const struct words *more);
void words_free(struct words *words);

/* options.c */
struct source_options {
    struct words compiler;
    struct words cxx_compiler;
    struct words flags;
    struct words libraries;
    _Atomic int64_t cache_room; /* the bytes that may be stored before the cache is next trimmed */
    uint64_t cache_size;
};
berth_answer source_options_read(berth_setup *setup, void **state);
void source_options_free(void *state);

/* One compilation. */
struct job {
    berth_request *request;
    const char *name; /* the source's absolute path, or the name that the host gave its text */
    char *folder;     /* where the compiler runs */
    const char *text;
    size_t text_size;
    struct words command; /* all but the output files */
    struct bytes key;     /* all that the result depends on, but for the inputs */
    struct bytes inputs;  /* see inputs.c */
    struct bytes object;
    bool cacheable;
};

/* compile.c. Sets the job's inputs and object. */
berth_answer compile(struct job *job);

/* make_rule.c. Adds the prerequisites of the rule that a compiler's -MD writes. */
void make_rule_read(const char *rule, struct words *files);

/* includes.c */
struct include {
    char name[PATH_MAX];
    bool quoted;
};
/* Finds the next name that the text includes or tests for. Gives where to go on, or NULL after the
 * last. */
const char *includes_next(const char *text, const char *end, struct include *out);

/* A file that inline assembly reads. The compiler does not list those. */
struct embedded {
    char name[PATH_MAX]; /* "" if macros put it together */
    bool is_all;         /* the name is known, and the file cannot include others */
};

/* Finds the next .incbin or .include. Gives where to go on, or NULL after the last. */
const char *embedded_next(const char *text, const char *end, struct embedded *out);

/* inputs.c. Records in job->inputs the state of the headers and other files that a compilation has
 * read. False if the result must not be cached. */
bool inputs_record(struct job *job, const struct words *headers, struct timespec started);
bool inputs_are_current(const struct bytes *inputs);
/* Passes each recorded path to request->depend. */
void inputs_report(const struct bytes *inputs, berth_request *request);

/* suspects.c. Passes to request->depend the files whose change might mend a failed compilation. */
void suspects_report(const struct job *job, const char *messages);

/* cache.c. A cache that cannot be used is no error. */
bool cache_fetch(struct job *job);
void cache_store(const struct job *job, struct source_options *options);

#endif
