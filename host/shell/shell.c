/* The main loop of berth shell. It reads lines, splits them into words and looks the first up in
 * the table of commands. It also keeps the lists of named things. */
#include "shell.h"

#include "app.h"
#include "macros.h"
#include "options.h"
#include "report.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool shell_help(struct shell *shell, char **words);

static bool shell_quit(struct shell *shell, char **words) {
    (void)words;
    return shell->ended = true;
}

static const struct command {
    const char *name;
    const char *operands;
    size_t least;
    size_t most;
    bool (*run)(struct shell *shell, char **words);
    const char *purpose;
} commands[] = {
    {"load", "CONTEXT FILE", 2, 2, shell_load, "load a module, making the context if need be"},
    {"contain", "CONTEXT [MEMORY-LIMIT] [SETTING...]", 1, MOST_WORDS, shell_contain,
     "make a contained context"},
    {"call", "CONTEXT FUNCTION[:TYPE] [ARG...]", 2, MOST_WORDS, shell_call,
     "call and print the result"},
    {"new", "CONTEXT OBJECT FACTORY DESTROY [ARG]", 4, 5, shell_new, "make an object and keep it"},
    {"drop", "OBJECT", 1, 1, shell_drop, "destroy an object"},
    {"list", "", 0, 0, shell_list, "show the contexts, their modules and the objects"},
    {"why", "CONTEXT", 1, 1, shell_why, "show what holds a context"},
    {"usage", "CONTEXT", 1, 1, shell_usage, "show what a contained context has"},
    {"unload", "CONTEXT", 1, 1, shell_unload, "request the unload"},
    {"checkpoint", "CONTEXT [STATE]", 1, 2, shell_checkpoint, "save a contained context"},
    {"restore", "CONTEXT [STATE]", 1, 2, shell_restore, "go back to that"},
    {"forget", "STATE", 1, 1, shell_forget, "drop a saved state"},
    {"give", "CONTEXT DESCRIPTOR", 2, 2, shell_give, "make a descriptor the context's"},
    {"take", "CONTEXT DESCRIPTOR", 2, 2, shell_take, "make it the shell's"},
    {"terminate", "CONTEXT", 1, 1, shell_terminate, "unload, and end its threads"},
    {"collect", "", 0, 0, shell_collect, "finish the unloads that nothing holds up"},
    {"reset", "CONTEXT", 1, 1, shell_reset, "give a context fresh globals"},
    {"help", "", 0, 0, shell_help, "show this text"},
    {"quit", "", 0, 0, shell_quit, "leave"},
};

static bool shell_help(struct shell *shell, char **words) {
    (void)shell;
    (void)words;
    for (const struct command *each = commands; each < commands + COUNT(commands); each++)
        printf("%-10s %-37s %s\n", each->name, each->operands, each->purpose);
    puts("\nTYPE is int (the default), long, double, string or void.\n"
         "ARG is an integer, a number with a point, @OBJECT or text; =TEXT is always text.\n"
         "SETTING is folder=PATH, env=NAME=VALUE, stdin=FILE, stdout=FILE, stderr=FILE or "
         "stack=SIZE.");
    return true;
}

bool shell_fail(const struct shell *shell, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
    va_end(arguments);
    fflush(stdout);
    if (shell->line)
        say("line %u: %s", shell->line, text);
    else
        say("%s", text);
    free(text);
    return false;
}

bool shell_check(const struct shell *shell, berth_status status) {
    return status == BERTH_OK || shell_fail(shell, "%s", berth_error());
}

struct named *named_find(struct named *list, const char *name) {
    while (list && strcmp(list->name, name) != 0)
        list = list->next;
    return list;
}

struct named *named_add(struct named **list, const char *name) {
    while (*list)
        list = &(*list)->next;
    *list = must(calloc(1, sizeof **list));
    (*list)->name = must(strdup(name));
    return *list;
}

void named_remove(struct named **list, struct named *entry) {
    while (*list != entry)
        list = &(*list)->next;
    *list = entry->next;
    berth_handle_close(entry->object);
    berth_checkpoint_close(entry->state);
    berth_context_close(entry->context);
    free(entry->name);
    free(entry);
}

static bool run_words(struct shell *shell, char **words) {
    size_t count = 0;
    while (words[count + 1])
        count++;
    for (const struct command *each = commands; each < commands + COUNT(commands); each++)
        if (strcmp(each->name, words[0]) == 0)
            return count >= each->least && count <= each->most
                       ? each->run(shell, words + 1)
                       : shell_fail(shell, "usage: %s %s", each->name, each->operands);
    return shell_fail(shell, "unknown command '%s'; try help", words[0]);
}

static bool run_line(struct shell *shell, const char *line) {
    char **words = NULL;
    if (line[strspn(line, " \t")] == '#')
        return true;
    bool done = shell_check(shell, berth_split_words(line, &words)) &&
                (!words[0] || run_words(shell, words));
    free(words);
    return done;
}

/* A script goes on after a failed line, and fails in the end. */
static bool run_lines(struct shell *shell) {
    bool interactive = isatty(STDIN_FILENO);
    bool all_done = true;
    char *line = NULL;
    for (size_t capacity = 0; !shell->ended; fflush(stdout)) {
        if (interactive)
            fputs("berth> ", stderr);
        if (getline(&line, &capacity, stdin) < 0)
            break;
        shell->line += !interactive;
        all_done &= run_line(shell, line);
    }
    if (interactive && !shell->ended)
        fputc('\n', stderr);
    free(line);
    return all_done || interactive;
}

int command_shell(const struct options *options) {
    /* It is static, since a context that is still held sends events to it until the exit. */
    static struct app app;
    if (options->operands[0]) {
        say("berth shell takes no TARGET; it reads its commands from the standard input");
        return EXIT_BERTH;
    }
    app.options = options;
    int code = app_open(&app, NULL);
    struct shell shell = {&app, app.runtime};
    if (!code && !run_lines(&shell))
        code = EXIT_BERTH;
    while (shell.states)
        named_remove(&shell.states, shell.states);
    while (shell.objects)
        named_remove(&shell.objects, shell.objects);
    while (shell.contexts)
        named_remove(&shell.contexts, shell.contexts);
    app_close(&app);
    return code;
}
