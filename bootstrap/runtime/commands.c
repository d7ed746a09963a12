/* The public functions that split a line, or a [commands] entry, into words. */
#include "base/error.h"
#include "base/macros.h"
#include "base/text.h"
#include "config.h"
#include "context/runtime.h"
#include "object/starts.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static berth_status split(const struct config *config, const char *line, char ***words) {
    char *error = NULL;
    if ((*words = config_split(config, line, &error)))
        return BERTH_OK;
    berth_status status = error ? fail(BERTH_INVALID, "%s", error) : fail_memory();
    free(error);
    return status;
}

/* No shell runs a command, so all that follows an operator such as && would become arguments of the
 * first program. That program may be rm. */
static berth_status refuse_shell_syntax(const struct setting *command, const char *line) {
    const char *sign = config_shell_operator(line);
    if (!sign)
        return BERTH_OK;
    return fail(BERTH_BAD_CONFIG,
                "%s:%u: the command '%s' has %.*s, but no shell runs it; write sh -c '...', or put "
                "the character in quotes to pass it on",
                command->origin, command->line, command->spelling, (int)strspn(sign, "&|<>;"),
                sign);
}

/* Tries the path loader's three spellings of `name`, in the folder that the first `length` bytes of
 * `folder` give. */
static bool exists_in(const char *folder, int length, const char *name) {
    static const char *const spellings[][2] = {{"", ""}, {"", ".so"}, {"lib", ".so"}};
    bool exists = false;
    for (size_t i = 0; i < COUNT(spellings) && !exists; i++) {
        char *path =
            text_format("%.*s/%s%s%s", length, folder, spellings[i][0], name, spellings[i][1]);
        exists = path && access(path, F_OK) == 0;
        free(path);
    }
    return exists;
}

/* Whether a file of that name lies where a command's program is looked for. */
static bool names_a_file(const berth_runtime *runtime, const struct setting *command,
                         const char *name) {
    if (strchr(name, '/'))
        return exists_in(command->folder, name[0] == '/' ? 0 : INT_MAX, name);
    for (size_t i = 0; i < runtime->folders.count; i++)
        if (exists_in(runtime->folders.items[i], INT_MAX, name))
            return true;
    for (const char *path = secure_getenv("PATH"); path && *(path += strspn(path, ":"));
         path += strcspn(path, ":"))
        if (exists_in(path, (int)strcspn(path, ":"), name))
            return true;
    return false;
}

/* Splits a command that is quoted as a whole, such as "shop --port 1", again without its quotes. It
 * stays one word if it names a file. So does a path that is missing under both readings, so that
 * the error shows all of it. */
static berth_status split_inside_quotes(const berth_runtime *runtime, const struct setting *command,
                                        char ***words) {
    const char *raw = command->raw;
    size_t length = strlen(raw);
    bool is_quoted =
        (raw[0] == '"' || raw[0] == '\'') && strchr(raw + 1, raw[0]) == raw + length - 1;
    if (!is_quoted || !strpbrk(raw, " \t") || names_a_file(runtime, command, **words))
        return BERTH_OK;
    char **inner = NULL;
    char *line = strndup(raw + 1, length - 2);
    berth_status status = line ? split(&runtime->config, line, &inner) : fail_memory();
    bool is_command =
        !status && inner[0] && (!strchr(raw, '/') || names_a_file(runtime, command, inner[0]));
    if (is_command)
        status = refuse_shell_syntax(command, line);
    else if (status != BERTH_LIMIT)
        status = BERTH_OK;
    free(line);
    if (is_command || status) {
        free(*words);
        *words = status ? NULL : inner;
    }
    if (*words != inner)
        free(inner);
    return status;
}

berth_status berth_runtime_command(berth_runtime *runtime, const char *name, char ***words) {
    if (!runtime || !name || !words)
        return fail(BERTH_INVALID, "berth_runtime_command was given a NULL argument");
    *words = NULL;
    const struct setting *command = config_find(&runtime->config, "commands", name, 0);
    if (!command)
        return fail(BERTH_NOT_FOUND, "there is no command '%s'", name);
    /* Such a start is not remembered. A variable may hold a secret, which must not reach the disk,
     * and what quotes mean depends on the files that exist. */
    if (strpbrk(command->raw, "$\"'"))
        start_forget();
    if (refuse_shell_syntax(command, command->raw) != BERTH_OK)
        return BERTH_BAD_CONFIG;
    if (split(&runtime->config, command->raw, words) != BERTH_OK)
        return fail(BERTH_BAD_CONFIG, "%s:%u: %s", command->origin, command->line, berth_error());
    return split_inside_quotes(runtime, command, words);
}

berth_status berth_split_words(const char *line, char ***words) {
    return line && words ? split(NULL, line, words)
                         : fail(BERTH_INVALID, "berth_split_words was given a NULL argument");
}
