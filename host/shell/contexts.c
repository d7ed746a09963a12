/* The commands of berth shell that load, inspect, reset and unload contexts. */
#include "app.h"
#include "report.h"
#include "shell.h"

#include <stdbool.h>
#include <stdio.h>

static const char *const state_names[] = {"open", "unloading", "gone"};

berth_context *shell_context(const struct shell *shell, const char *name) {
    const struct named *entry = named_find(shell->contexts, name);
    if (!entry)
        shell_fail(shell, "there is no context '%s'", name);
    return entry ? entry->context : NULL;
}

bool shell_add_context(struct shell *shell, berth_context_options options, const char *module) {
    struct named *entry = named_find(shell->contexts, options.name);
    berth_context *context = NULL;
    if (!shell_check(shell, berth_context_open_with(shell->runtime, &options, &context)) ||
        (module && !shell_check(shell, berth_context_load(context, module)))) {
        berth_context_close(context);
        return false;
    }
    if (entry)
        named_remove(&shell->contexts, entry);
    named_add(&shell->contexts, options.name)->context = context;
    return true;
}

bool shell_load(struct shell *shell, char **words) {
    const struct named *entry = named_find(shell->contexts, words[0]);
    if (entry && berth_context_state(entry->context) != BERTH_STATE_GONE)
        return shell_check(shell, berth_context_load(entry->context, words[1]));
    return shell_add_context(shell, app_context_options(shell->app, words[0]), words[1]);
}

bool shell_usage(struct shell *shell, char **words) {
    berth_context *context = shell_context(shell, words[0]);
    berth_usage usage = {sizeof usage};
    if (!context || !shell_check(shell, berth_context_usage(context, &usage)))
        return false;
    printf("%s: memory %zu, peak %zu, descriptors %zu, threads %zu\n", words[0], usage.memory,
           usage.memory_peak, usage.descriptors, usage.threads);
    return true;
}

static void print_module(const berth_module_info *module, void *unused) {
    static const char *const notes[] = {"", " (shared)", " (imported)"};
    (void)unused;
    printf("  %s%s\n", short_path(module->path), notes[module->sharing]);
}

bool shell_list(struct shell *shell, char **words) {
    (void)words;
    bool whole = true;
    for (const struct named *each = shell->contexts; each; each = each->next) {
        printf("%s: %s\n", each->name, state_names[berth_context_state(each->context)]);
        whole &= shell_check(shell, berth_context_modules(each->context, print_module, NULL));
    }
    for (const struct named *each = shell->objects; each; each = each->next)
        printf("@%s: object\n", each->name);
    return whole;
}

static void print_holder(const berth_holder *holder, void *user) {
    size_t *count = user;
    printf("%s%*s%s\n", (*count)++ ? "" : ", held by\n", 2 + 2 * (int)holder->depth, "",
           holder->description);
}

bool shell_why(struct shell *shell, char **words) {
    berth_context *context = shell_context(shell, words[0]);
    if (!context)
        return false;
    size_t count = 0;
    berth_state state = berth_context_state(context);
    printf("%s: %s", words[0], state_names[state]);
    berth_status status = berth_context_holders(context, print_holder, &count);
    if (!count)
        puts(state == BERTH_STATE_GONE ? "" : ", and nothing holds it");
    return shell_check(shell, status);
}

/* An unload that has to wait is no failure. */
bool shell_unload(struct shell *shell, char **words) {
    berth_context *context = shell_context(shell, words[0]);
    if (context)
        berth_context_unload(context, 0);
    return context && shell_why(shell, words);
}

bool shell_terminate(struct shell *shell, char **words) {
    berth_context *context = shell_context(shell, words[0]);
    berth_status status = context ? berth_context_terminate(context, 0) : BERTH_OK;
    return context && (status == BERTH_HELD || shell_check(shell, status)) &&
           shell_why(shell, words);
}

bool shell_reset(struct shell *shell, char **words) {
    berth_context *context = shell_context(shell, words[0]);
    return context && shell_check(shell, berth_context_reset(context));
}

/* The recursion remembers which contexts are unloading. The collection happens at its deepest
 * point, and each of those contexts is printed on the way back. */
static void collect_from(const struct shell *shell, const struct named *entry) {
    while (entry && berth_context_state(entry->context) != BERTH_STATE_UNLOADING)
        entry = entry->next;
    if (!entry) {
        berth_runtime_collect(shell->runtime);
        return;
    }
    collect_from(shell, entry->next);
    printf("%s: %s\n", entry->name, state_names[berth_context_state(entry->context)]);
}

/* Shows what has become of each context that was unloading, the latest first. */
bool shell_collect(struct shell *shell, char **words) {
    (void)words;
    collect_from(shell, shell->contexts);
    return true;
}
