/* Tells whether a cached object is still valid. job->inputs has a record, followed by its path, for
 * each file besides the source that decides the result. Places where the compiler would have
 * preferred a file are recorded as absent, so that a new file there is noticed. */
#include "source.h"
#include "user_cache.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM_HEADERS "/usr/include/"

enum {
    SETTLING_SECONDS = 2 /* the coarsest tick of a file system's clock */
};

struct stamp {
    uint64_t inode; /* all of it is zero for a file that is absent */
    int64_t size;
    struct timespec modified;
    struct timespec changed;
};

struct record {
    struct stamp stamp;
    uint64_t hash;
    uint32_t hashed;
    uint32_t settled; /* it was old enough that any later change shows in the stamp */
};

struct recorder {
    const struct job *job;
    FILE *out;
    struct timespec started;
    bool sound; /* the records cover all inputs, so the result may be cached */
};

static struct stamp stamp_of(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct stamp){0};
    return (struct stamp){status.st_ino, status.st_size, status.st_mtim, status.st_ctim};
}

static bool hash_file(const char *path, uint64_t *hash) {
    struct bytes content;
    if (!bytes_read(path, &content))
        return false;
    *hash = hash_add(0, content.data, content.size);
    free(content.data);
    return true;
}

static bool is_later(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* Records one path, and tells whether a file is there. Its contents are hashed too, unless it is a
 * settled file under /usr: those change only by upgrades, so their stamps are enough. A file that
 * changed while the compiler ran makes the result unfit to cache. */
static bool record_file(struct recorder *recorder, const char *folder, const char *name) {
    char path[PATH_MAX];
    if (name[0] == '/')
        folder = "";
    const char *slash = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    recorder->sound &= snprintf(path, sizeof path, "%s%s%s", folder, slash, name) < PATH_MAX;
    struct record record = {.stamp = stamp_of(path)};
    record.settled = record.stamp.changed.tv_sec + SETTLING_SECONDS < recorder->started.tv_sec;
    if (record.stamp.inode && (!record.settled || strncmp(path, "/usr/", strlen("/usr/")) != 0))
        record.hashed = hash_file(path, &record.hash);
    struct stamp after = record.hashed ? stamp_of(path) : record.stamp;
    recorder->sound &= !is_later(after.changed, recorder->started) &&
                       fwrite(&record, sizeof record, 1, recorder->out) == 1 &&
                       fwrite(path, strlen(path) + 1, 1, recorder->out) == 1;
    return record.stamp.inode != 0;
}

static const char *after_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Records `name` in each folder that an option such as -I gives. True if one has it. */
static bool record_in_folders(struct recorder *recorder, const char *option, const char *name) {
    bool exists = false;
    for (char **word = recorder->job->command.items; *word; word++)
        if (after_prefix(*word, option) && (*word)[2] == '/')
            exists |= record_file(recorder, *word + 2, name);
    return exists;
}

/* The assembler looks in the current folder, and then in those of -I. */
static void record_embedded(struct recorder *recorder, const char *text, size_t size) {
    struct embedded file;
    for (const char *at = text; (at = embedded_next(at, text + size, &file));) {
        bool is_found = *file.name && record_file(recorder, recorder->job->folder, file.name);
        if (*file.name && !is_found)
            is_found = record_in_folders(recorder, "-I", file.name);
        recorder->sound &= is_found && file.is_all;
    }
}

/* Records each place where the compiler may look for a name that `text` includes, since a new file
 * there could replace the header that was used. It also records the text's embedded files. */
static void record_include_candidates(struct recorder *recorder, const char *folder,
                                      const char *text, size_t size) {
    struct include include;
    record_embedded(recorder, text, size);
    bool tests = memmem(text, size, "__has_include", strlen("__has_include")) != NULL;
    for (const char *at = text; (at = includes_next(at, text + size, &include));) {
        if (include.quoted)
            record_file(recorder, folder, include.name);
        record_in_folders(recorder, "-I", include.name);
        if (tests)
            record_file(recorder, SYSTEM_HEADERS, include.name);
    }
}

static void record_header(struct recorder *recorder, const char *header) {
    char path[PATH_MAX];
    struct bytes text;
    bool exists = record_file(recorder, recorder->job->folder, header);
    recorder->sound &= exists;
    if (!exists || after_prefix(header, "/usr/"))
        return;
    snprintf(path, sizeof path, "%s/%s", header[0] == '/' ? "" : recorder->job->folder, header);
    recorder->sound &= bytes_read(path, &text);
    *strrchr(path, '/') = '\0';
    if (text.data)
        record_include_candidates(recorder, path, text.data, text.size);
    free(text.data);
}

/* Records the files that a word of the command may name: libraries, further sources, files of
 * options and linker scripts. */
static void record_argument(struct recorder *recorder, const char *word) {
    static const char *const suffixes[] = {"a", "so"};
    char name[NAME_MAX + 1];
    const char *file = word + (word[0] == '@');
    while (after_prefix(word, "-Wl,") && strpbrk(file, ",="))
        file = strpbrk(file, ",=") + 1;
    if (*file && *file != '-')
        record_file(recorder, recorder->job->folder, file);
    for (size_t i = 0; after_prefix(word, "-l") && i < sizeof suffixes / sizeof *suffixes; i++) {
        snprintf(name, sizeof name, "lib%s.%s", word + 2, suffixes[i]);
        record_in_folders(recorder, "-L", name);
    }
}

/* A compiler lists the headers of its last source only, so a command with a further source cannot
 * be cached. */
static bool is_further_source(const char *word) {
    const char *suffix = word[0] == '-' ? NULL : strrchr(word, '.');
    return suffix && suffix[1] == 'c';
}

bool inputs_record(struct job *job, const struct words *headers, struct timespec started) {
    struct recorder recorder = {job, open_memstream(&job->inputs.data, &job->inputs.size), started,
                                true};
    if (!recorder.out)
        return false;
    for (size_t i = 0; i < headers->count; i++) {
        const char *header = headers->items[i];
        if (strcmp(header, "-") != 0 && strcmp(header, job->name) != 0)
            record_header(&recorder, header);
    }
    record_include_candidates(&recorder, job->folder, job->text, job->text_size);
    for (size_t i = 1; i < job->command.count; i++) {
        record_argument(&recorder, job->command.items[i]);
        if (after_prefix(job->command.items[i], "-D"))
            record_embedded(&recorder, job->command.items[i], strlen(job->command.items[i]));
        recorder.sound &= !is_further_source(job->command.items[i]);
    }
    return fclose(recorder.out) == 0 && job->inputs.data && recorder.sound;
}

/* Gives the record's path, or NULL after the last. */
static const char *next_record(const struct bytes *inputs, size_t *at, struct record *record) {
    if (!inputs->data || inputs->size - *at <= sizeof *record)
        return NULL;
    memcpy(record, inputs->data + *at, sizeof *record);
    const char *path = inputs->data + *at + sizeof *record;
    const char *end = memchr(path, '\0', inputs->size - *at - sizeof *record);
    *at = end ? (size_t)(end + 1 - inputs->data) : inputs->size;
    return end ? path : NULL;
}

bool inputs_are_current(const struct bytes *inputs) {
    struct record record;
    const char *path = NULL;
    for (size_t at = 0; (path = next_record(inputs, &at, &record));) {
        struct stamp now = stamp_of(path);
        uint64_t hash = 0;
        bool unchanged = record.settled && memcmp(&now, &record.stamp, sizeof now) == 0;
        if (!unchanged && !(record.hashed && hash_file(path, &hash) && hash == record.hash))
            return false;
    }
    return true;
}

void inputs_report(const struct bytes *inputs, berth_request *request) {
    struct record record;
    const char *path = NULL;
    for (size_t at = 0; (path = next_record(inputs, &at, &record));)
        request->depend(request, path);
}
