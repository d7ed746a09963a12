/* The commands of berth shell that are only for contained contexts: making one, saving and
 * restoring it, and passing descriptors to and from it. */
#include "shell.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STREAMS = 3
};

struct settings {
    berth_context_options options;
    int streams[STREAMS];
    const char **environment;
    size_t variables;
};

static const char *value_of(const char *word, const char *key) {
    size_t length = strlen(key);
    return strncmp(word, key, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static bool open_stream(const struct shell *shell, int *stream, const char *path, bool is_input) {
    if (*stream >= 0)
        close(*stream);
    *stream = open(path, O_CLOEXEC | (is_input ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND), 0666);
    return *stream >= 0 || shell_fail(shell, "cannot open %s: %m", path);
}

static bool read_setting(const struct shell *shell, struct settings *settings, const char *word) {
    static const char *const streams[STREAMS] = {"stdin", "stdout", "stderr"};
    berth_context_options *options = &settings->options;
    if (!strchr(word, '='))
        return shell_check(shell, berth_parse_size(word, &options->memory_limit));
    if (value_of(word, "stack"))
        return shell_check(shell, berth_parse_size(value_of(word, "stack"), &options->stack_size));
    if (value_of(word, "folder")) {
        options->folder = value_of(word, "folder");
        return true;
    }
    if (value_of(word, "env")) {
        settings->environment[settings->variables++] = value_of(word, "env");
        options->environment = settings->environment;
        return true;
    }
    for (size_t i = 0; i < STREAMS; i++)
        if (value_of(word, streams[i]))
            return open_stream(shell, &settings->streams[i], value_of(word, streams[i]), i == 0);
    return shell_fail(shell, "'%s' is not folder=, env=, stdin=, stdout=, stderr= or stack=", word);
}

bool shell_contain(struct shell *shell, char **words) {
    const struct named *entry = named_find(shell->contexts, words[0]);
    const char *environment[MOST_WORDS + 1] = {NULL};
    struct settings settings = {
        app_context_options(shell->app, words[0]), {-1, -1, -1}, environment};
    if (entry && berth_context_state(entry->context) != BERTH_STATE_GONE)
        return shell_fail(shell,
                          "there is already a context '%s'; contain comes before its first load",
                          words[0]);
    settings.options.flags |= BERTH_CONTEXT_CONTAINED;
    settings.options.streams = settings.streams;
    bool is_done = true;
    for (char **word = words + 1; *word && is_done; word++)
        is_done = read_setting(shell, &settings, *word);
    is_done = is_done && shell_add_context(shell, settings.options, NULL);
    for (size_t i = 0; i < STREAMS; i++)
        if (settings.streams[i] >= 0)
            close(settings.streams[i]);
    return is_done;
}

bool shell_checkpoint(struct shell *shell, char **words) {
    berth_context *context = shell_context(shell, words[0]);
    berth_checkpoint *state = NULL;
    if (!context || !words[1])
        return context && shell_check(shell, berth_context_checkpoint(context));
    if (!shell_check(shell, berth_context_save(context, &state)))
        return false;
    if (named_find(shell->states, words[1]))
        named_remove(&shell->states, named_find(shell->states, words[1]));
    named_add(&shell->states, words[1])->state = state;
    return true;
}

static struct named *find_state(const struct shell *shell, const char *name) {
    struct named *entry = named_find(shell->states, name);
    if (!entry)
        shell_fail(shell, "there is no state '%s'", name);
    return entry;
}

bool shell_restore(struct shell *shell, char **words) {
    berth_context *context = shell_context(shell, words[0]);
    if (!context || !words[1])
        return context && shell_check(shell, berth_context_restore(context));
    const struct named *entry = find_state(shell, words[1]);
    return entry && shell_check(shell, berth_context_restore_to(context, entry->state));
}

bool shell_forget(struct shell *shell, char **words) {
    struct named *entry = find_state(shell, words[0]);
    if (entry)
        named_remove(&shell->states, entry);
    return entry != NULL;
}

static bool pass_descriptor(struct shell *shell, char **words,
                            berth_status (*pass)(berth_context *, int)) {
    berth_context *context = shell_context(shell, words[0]);
    char *end = NULL;
    long number = strtol(words[1], &end, 10);
    if (end == words[1] || *end || number < 0 || number > INT_MAX)
        return shell_fail(shell, "'%s' is not the number of a descriptor", words[1]);
    return context && shell_check(shell, pass(context, (int)number));
}

bool shell_give(struct shell *shell, char **words) {
    return pass_descriptor(shell, words, berth_context_give_descriptor);
}

bool shell_take(struct shell *shell, char **words) {
    return pass_descriptor(shell, words, berth_context_take_descriptor);
}
