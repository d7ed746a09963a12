/* Keeps each start as an entry in the disk cache. An entry is a row of records: what must still
 * hold, and then what to execute. The first time, an empty entry is left, so that only starts which
 * come again pay for the notes. */
#include "starts.h"

#include "base/list.h"
#include "base/macros.h"
#include "disk_cache.h"
#include "writers.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PLACES = 1021
};

enum kind {
    IS_ABSENT,     /* the value is errno */
    IS_PRESENT,    /* the value is hash_of_status */
    HAS_REAL_PATH, /* the value is a hash of the real path */
    PROGRAM,       /* the value counts the user's first arguments, which the program does not get */
    WORD,          /* one of the program's arguments, before the user's */
    VARIABLE
};

struct record {
    uint64_t value;
    uint32_t kind;
    uint32_t size; /* of the whole record, a multiple of 8 */
    char text[];
};

static THREAD_LOCAL struct start {
    struct disk_entry entry;
    const char *const *arguments;
    bool takes_notes;
    bool has_failed;
    char *records;
    size_t size;
} * start;

#define FOR_EACH_RECORD(each, bytes, length)                                                       \
    for (struct record * (each) = (void *)(bytes); (char *)(each) < (bytes) + (length);            \
         (each) = (void *)((char *)(each) + (each)->size))

static void add_record(enum kind kind, uint64_t value, const char *text) {
    size_t size = (sizeof(struct record) + strlen(text) + 8) & ~(size_t)7;
    char *records = realloc(start->records, start->size + size);
    start->has_failed |= !records;
    if (!records)
        return;
    struct record *record = memset(records + start->size, 0, size);
    *record = (struct record){value, kind, (uint32_t)size};
    stpcpy(record->text, text);
    start->records = records;
    start->size += size;
}

/* A folder's size and times are left out. They change with its contents, and the files in it that
 * matter have records of their own. */
static uint64_t hash_of_status(const struct stat *status) {
    const uint64_t parts[] = {status->st_dev,
                              status->st_ino,
                              status->st_mode,
                              status->st_uid,
                              (uint64_t)status->st_size,
                              (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec};
    return hash_add(0, parts, S_ISDIR(status->st_mode) ? 4 * sizeof *parts : sizeof parts);
}

static uint64_t hash_of_words(uint64_t hash, const char *const *words) {
    for (; words && *words; words++)
        hash = hash_add(hash, *words, strlen(*words) + 1);
    return hash_add(hash, "", 1);
}

static uint64_t hash_of_text(const char *text) {
    return hash_of_words(0, (const char *[]){text, NULL});
}

void start_depends_on(const char *path) {
    struct stat status;
    if (!start || !start->takes_notes)
        return;
    FOR_EACH_RECORD (each, start->records, start->size)
        if (each->kind <= IS_PRESENT && strcmp(each->text, path) == 0)
            return;
    if (lstat(path, &status) != 0)
        add_record(IS_ABSENT, (uint64_t)errno, path);
    else if (stat(path, &status) == 0 && (S_ISDIR(status.st_mode) || file_is_settled(&status)))
        add_record(IS_PRESENT, hash_of_status(&status), path);
    else
        start_forget();
}

void start_depends_on_real_path(const char *path, const char *real) {
    if (start && start->takes_notes)
        add_record(HAS_REAL_PATH, hash_of_text(real), path);
}

static bool still_holds(const struct record *record) {
    struct stat status;
    if (record->kind == IS_ABSENT)
        return lstat(record->text, &status) != 0 && (uint64_t)errno == record->value;
    if (record->kind == IS_PRESENT)
        return stat(record->text, &status) == 0 && hash_of_status(&status) == record->value;
    char *real = realpath(record->text, NULL);
    bool holds = real && hash_of_text(real) == record->value;
    free(real);
    return holds;
}

void start_forget(void) {
    if (start)
        free(start->records);
    free(start);
    start = NULL;
}

static bool push_words(struct list *list, const char *const *words) {
    bool whole = true;
    for (; words && *words; words++)
        whole &= list_push(list, (void *)*words);
    return whole;
}

/* The user's arguments are not kept, only how many of them the program did not get. */
static void add_command(const char *path, char *const *argv, char *const *added) {
    struct list words = {0};
    struct list given = {0};
    start->has_failed |=
        !push_words(&words, (const char *const *)argv) || !push_words(&given, start->arguments);
    while (given.count && words.count > 1 &&
           strcmp(words.items[words.count - 1], given.items[given.count - 1]) == 0) {
        list_pop(&words);
        list_pop(&given);
    }
    add_record(PROGRAM, given.count, path);
    for (size_t i = 0; i < words.count; i++)
        add_record(WORD, 0, words.items[i]);
    for (; *added; added++)
        add_record(VARIABLE, 0, *added);
    list_free(&words);
    list_free(&given);
}

void start_remember(const char *path, char *const *argv, char *const *added) {
    if (start && start->takes_notes)
        add_command(path, argv, added);
    if (start && !start->has_failed)
        disk_cache_write(start->entry, start->records, start->size);
    start_forget();
}

/* Executes the remembered program. It returns only if something has changed, or if that fails. */
static void repeat(char *records, size_t size, const char *const *arguments) {
    const struct record *program = NULL;
    struct list argv = {0};
    struct list environment = {0};
    bool holds = push_words(&environment, (const char *const *)environ);
    FOR_EACH_RECORD (each, records, size) {
        if (each->kind < PROGRAM)
            holds = holds && still_holds(each);
        else if (each->kind == PROGRAM)
            program = each;
        else
            holds = holds && list_push(each->kind == WORD ? &argv : &environment, each->text);
    }
    for (uint64_t left = program ? program->value : 0; holds && left; left--)
        holds = *arguments++ != NULL;
    if (holds && program && push_words(&argv, arguments) && list_push(&argv, NULL) &&
        list_push(&environment, NULL))
        execve(program->text, (char *const *)argv.items, (char *const *)environment.items);
    list_free(&argv);
    list_free(&environment);
}

static uint64_t key_of(const char *const *words, const char *folder) {
    const uint64_t identity[] = {getauxval(AT_EUID), getauxval(AT_EGID)};
    uint64_t key = hash_of_words(hash_add(0, identity, sizeof identity), words);
    key = hash_of_words(key, (const char *[]){folder, (const char *)getauxval(AT_EXECFN), NULL});
    return hash_of_words(key, (const char *const *)environ);
}

void start_again(const char *const *key, const char *const *arguments) {
    char *folder = key && arguments ? getcwd(NULL, 0) : NULL;
    size_t size = 0;
    start_forget();
    if (folder && (start = calloc(1, sizeof *start))) {
        uint64_t hash = key_of(key, folder);
        *start = (struct start){{"starts", (unsigned)(hash % PLACES), hash}, arguments};
        char *records = disk_cache_read(start->entry, &size);
        if (records && size)
            repeat(records, size, arguments);
        start->takes_notes = records != NULL;
        free(records);
    }
    free(folder);
}
