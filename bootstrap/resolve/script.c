/* Splits a #! line as the kernel does. For `#!/usr/bin/env NAME` it finds NAME in PATH itself, so
 * that the real interpreter is the program. */
#include "script.h"

#include "base/error.h"
#include "base/list.h"
#include "base/paths.h"
#include "base/text.h"
#include "object/starts.h"
#include "resolution.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A limit on the words of the prefix, which ends a circle of scripts. The five nested interpreters
 * that the kernel allows come to fewer. */
enum {
    MAX_PREFIX = 64
};

#define BLANKS " \t"

static const char *skip_blanks(const char *text) {
    return text + strspn(text, BLANKS);
}

static bool add_part(struct list *words, const char *text, size_t length) {
    return list_push_owned(words, strndup(text, length));
}

/* Gives the interpreter's file, its argv[0] and, as the kernel has it, all the rest of the line as
 * one word. A bare name gets "./", since the kernel does not search for it. */
static bool split_line(struct list *words, const char *line) {
    const char *interpreter = skip_blanks(line);
    int length = (int)strcspn(interpreter, BLANKS);
    const char *rest = skip_blanks(interpreter + length);
    size_t rest_length = strlen(rest);
    while (rest_length && strchr(BLANKS, rest[rest_length - 1]))
        rest_length--;
    const char *folder = memchr(interpreter, '/', (size_t)length) ? "" : "./";
    return list_push_owned(words, text_format("%s%.*s", folder, length, interpreter)) &&
           add_part(words, interpreter, (size_t)length) &&
           (!rest_length || add_part(words, rest, rest_length));
}

/* Whether exec would take the file as it is. env gives any other to a shell. */
static bool has_magic(const char *path) {
    char magic[2] = "";
    FILE *file = fopen(path, "re");
    bool known = file && fread(magic, 1, 2, file) == 2 &&
                 (memcmp(magic, "#!", 2) == 0 || memcmp(magic, ELFMAG, 2) == 0);
    if (file)
        fclose(file);
    return known;
}

/* The file that env would start, or NULL, which leaves the search to env. */
static char *find_in_path(const char *folders, const char *name, int length) {
    for (const char *entry = folders; entry;) {
        struct stat status;
        int size = (int)strcspn(entry, ":");
        char *path = text_format("%.*s/%.*s", size ? size : 1, size ? entry : ".", length, name);
        if (path)
            start_depends_on(path);
        errno = 0;
        bool found =
            path && access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
        if (found && has_magic(path))
            return path;
        bool goes_on = path && !found && !is_failure_to_look(errno);
        free(path);
        entry = entry[size] && goes_on ? entry + size + 1 : NULL;
    }
    return NULL;
}

/* The command in `env NAME` or `env -S NAME WORD...`; NULL if env has more to do than find it. */
static const char *plain_command(const struct list *words) {
    const char *file = words->items[0];
    if (words->count < 3 || (strcmp(file, "/usr/bin/env") != 0 && strcmp(file, "/bin/env") != 0))
        return NULL;
    bool splits = starts_with(words->items[2], "-S");
    const char *command = skip_blanks((const char *)words->items[2] + (splits ? 2 : 0));
    bool special = strpbrk(command, splits ? "\\\"'$#\v\f" : BLANKS) != NULL;
    return special || *command == '-' || strcspn(command, "=/") < strcspn(command, BLANKS)
               ? NULL
               : command;
}

/* As env's child, the real interpreter would get no search paths. So berth does env's work. */
static bool skip_env(const struct context *context, struct list *words) {
    const char *command = plain_command(words);
    const char *folders = context_variable(context, "PATH");
    char *file = command ? find_in_path(folders, command, (int)strcspn(command, BLANKS)) : NULL;
    struct list direct = {0};
    if (!file)
        return true;
    bool whole = list_push_owned(&direct, file);
    for (size_t length; whole && (length = strcspn(command, BLANKS));
         command = skip_blanks(command + length))
        whole = add_part(&direct, command, length);
    list_free_with_items(words);
    *words = direct;
    return whole;
}

/* An interpreter that is a script itself gets its file's name, and loses its argv[0]. */
static bool add_script_words(struct list *words, const struct list *earlier, const char *typed) {
    bool whole = list_push_owned(words, strdup(earlier->count ? earlier->items[0] : typed));
    for (size_t i = 2; whole && i < earlier->count; i++)
        whole = list_push_owned(words, strdup(earlier->items[i]));
    return whole;
}

/* Whether the interpreter can open the script by the name that was typed. It may start in another
 * folder than the host's. */
static bool leads_to(struct context *context, const char *typed, const char *name) {
    char *path = strchr(typed, '/') ? context_absolute_path(context, typed) : NULL;
    bool leads = path && strcmp(path, name) == 0;
    free(path);
    return leads;
}

berth_status script_add_words(struct context *context, struct list *prefix, const char *typed,
                              const char *name, const struct resolution *script) {
    struct list words = {0};
    if (prefix->count >= MAX_PREFIX)
        return fail(BERTH_BAD_MODULE, "the interpreter of %s is a script, and so on without end",
                    path_for_people(name));
    if (!split_line(&words, script->script) || !skip_env(context, &words) ||
        !add_script_words(&words, prefix, leads_to(context, typed, name) ? typed : script->path)) {
        list_free_with_items(&words);
        return fail_memory();
    }
    list_free_with_items(prefix);
    *prefix = words;
    return BERTH_OK;
}
