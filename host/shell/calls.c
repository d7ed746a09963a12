/* The commands of berth shell that run a module's code: `call`, `new` and `drop`. The shell does
 * not know a function's type, so it takes each argument's type from how it is written. */
#include "report.h"
#include "shell.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    INTEGERS = 6,
    NUMBERS = 4
};
enum type {
    INT,
    LONG,
    DOUBLE,
    STRING,
    VOID
};

/* Integers and floating-point numbers travel in separate registers, so one call with all of both
 * serves any function that takes some of them. */
struct call {
    intptr_t integers[INTEGERS];
    double numbers[NUMBERS];
    size_t integer_count;
    size_t number_count;
    enum type type;
};

/* The address stays good after berth_handle_leave, since the shell has one thread and the object's
 * handle stays open throughout the line. */
static bool object_address(const struct shell *shell, const char *name, intptr_t *value) {
    const struct named *entry = named_find(shell->objects, name);
    if (!entry)
        return shell_fail(shell, "there is no object '%s'", name);
    *value = (intptr_t)berth_handle_enter(entry->object);
    berth_handle_leave(entry->object);
    return true;
}

static bool parse_word(const struct shell *shell, const char *word, intptr_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtol(word, &end, strpbrk(word, "xX") ? 16 : 10);
    if (end != word && !*end)
        return errno == 0 || shell_fail(shell, "%s does not fit into 64 bits", word);
    if (word[0] == '@')
        return object_address(shell, word + 1, value);
    *value = (intptr_t)(word + (word[0] == '='));
    return true;
}

static bool add_argument(const struct shell *shell, struct call *call, const char *word) {
    char *end = NULL;
    double number = strtod(word, &end);
    bool is_number = !*end && strpbrk(word, ".eE") && !strpbrk(word, "xX");
    if (is_number ? call->number_count == NUMBERS : call->integer_count == INTEGERS)
        return shell_fail(shell,
                          "a call takes at most %d numbers with a point and %d other arguments",
                          NUMBERS, INTEGERS);
    if (!is_number)
        return parse_word(shell, word, &call->integers[call->integer_count++]);
    call->numbers[call->number_count++] = number;
    return true;
}

/* Cuts ":TYPE" off the function's name. */
static bool parse_type(const struct shell *shell, char *function, enum type *type) {
    static const char *const names[] = {"int", "long", "double", "string", "void"};
    char *colon = strchr(function, ':');
    if (!colon)
        return true;
    *colon = '\0';
    for (*type = INT; *type <= VOID; (*type)++)
        if (strcmp(names[*type], colon + 1) == 0)
            return true;
    return shell_fail(shell, "'%s' is not int, long, double, string or void", colon + 1);
}

#define CALL_AS(type, function, call)                                                              \
    ((type(*)(intptr_t, ...))(uintptr_t)(function))(                                               \
        (call)->integers[0], (call)->integers[1], (call)->integers[2], (call)->integers[3],        \
        (call)->integers[4], (call)->integers[5], (call)->numbers[0], (call)->numbers[1],          \
        (call)->numbers[2], (call)->numbers[3])

static int call_and_print(void *function, void *user) {
    const struct call *call = user;
    if (call->type == DOUBLE)
        return printf("%.15g\n", CALL_AS(double, function, call));
    intptr_t result = CALL_AS(intptr_t, function, call);
    if (call->type == STRING)
        return puts(result ? (const char *)result : "(null)");
    if (call->type == VOID)
        return 0;
    return printf("%ld\n", call->type == INT ? (int)result : result);
}

struct search {
    berth_context *context;
    const char *name;
    berth_handle found;
};

static void search_shared(const berth_module_info *module, void *user) {
    struct search *search = user;
    if (!search->found && module->sharing == BERTH_MODULE_SHARED)
        berth_context_symbol(search->context, module->name, search->name, &search->found);
}

/* The context's own modules come first, and then the shared ones, such as libm. If none has the
 * name, the first search is made again for its message. */
static berth_status find_symbol(berth_context *context, const char *name, berth_handle *out) {
    struct search search = {context, name};
    berth_status status = berth_context_symbol(context, NULL, name, out);
    if (status != BERTH_NOT_FOUND)
        return status;
    berth_context_modules(context, search_shared, &search);
    *out = search.found;
    return *out ? BERTH_OK : berth_context_symbol(context, NULL, name, out);
}

/* The function pointer is made only as a test: berth_handle_function refuses a variable. */
static bool is_function(const struct shell *shell, berth_context *context, const char *name) {
    berth_handle handle = 0;
    berth_function function = NULL;
    if (!shell_check(shell, find_symbol(context, name, &handle)))
        return false;
    berth_status status = berth_handle_function(handle, NULL, &function);
    berth_function_free(function);
    berth_handle_close(handle);
    return status != BERTH_INVALID || shell_fail(shell, "%s is a variable, not a function", name);
}

bool shell_call(struct shell *shell, char **words) {
    struct call call = {0};
    berth_handle function = 0;
    berth_context *context = shell_context(shell, words[0]);
    bool ready =
        context && parse_type(shell, words[1], &call.type) && is_function(shell, context, words[1]);
    for (char **word = words + 2; ready && *word; word++)
        ready = add_argument(shell, &call, *word);
    bool done = ready && shell_check(shell, find_symbol(context, words[1], &function)) &&
                shell_check(shell, berth_handle_call(function, call_and_print, &call, NULL));
    berth_handle_close(function);
    return done;
}

static const char *without_mark(const char *name) {
    return name + (name[0] == '@');
}

bool shell_new(struct shell *shell, char **words) {
    const char *name = without_mark(words[1]);
    intptr_t argument = 0;
    berth_handle object = 0;
    if (named_find(shell->objects, name))
        return shell_fail(shell, "there is already an object '%s'", name);
    berth_context *context = shell_context(shell, words[0]);
    if (!context || !is_function(shell, context, words[2]) ||
        !is_function(shell, context, words[3]) ||
        (words[4] && !parse_word(shell, words[4], &argument)) ||
        !shell_check(shell, berth_context_object(context, NULL, words[2], words[3],
                                                 (void *)argument, &object)))
        return false;
    named_add(&shell->objects, name)->object = object;
    char *label = must_format("object %s from %s", name, words[2]);
    bool labelled = shell_check(shell, berth_handle_set_label(object, label));
    free(label);
    return labelled;
}

bool shell_drop(struct shell *shell, char **words) {
    struct named *entry = named_find(shell->objects, without_mark(words[0]));
    if (!entry)
        return shell_fail(shell, "there is no object '%s'", words[0]);
    named_remove(&shell->objects, entry);
    return true;
}
