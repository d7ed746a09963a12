/* ARGP_NO_EXIT keeps argp from exiting, but it then parses on after --help or an error. So these
 * hooks set that flag, supply the standard options themselves, and call context_exit wherever libc
 * would have exited. */
#include "argp.h"

#include "arch/thunk.h"
#include "base/list.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "base/text.h"
#include "context/context.h"
#include "context/exit.h"
#include "context/frame.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <argp.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTION_NAME = -2,
    OPTION_USAGE = -3
};

/* One call of argp_parse. The context owns it, since a parser may call exit() and never return. */
struct parse {
    /* The root parser, which has no options. Its first child is the caller's parser and its second
     * has the standard options, so that the caller's options win. It is the first member, so that a
     * state's root_argp points at this struct. */
    struct argp top;
    const struct module *caller;
    const char *version;
    void (*print_version)(FILE *, struct argp_state *);
    void *input;
    bool owes_exits;  /* berth has set ARGP_NO_EXIT, and the caller has not */
    FILE *complaints; /* passes text on to `errors`, and keeps a copy in `said` */
    FILE *errors;
    struct text said; /* the complaints since the last argp_state_help */
};

static _Noreturn void leave(const struct module *caller, int status) {
    context_exit(caller->context, (struct ending){.code = status});
}

/* Whether argp would have exited at this error. Before it exits it prints the hint to try --help,
 * which it does not for an error that a parser only returns. */
static bool has_hinted(const struct parse *parse, const struct argp_state *state) {
    char *hint = NULL;
    size_t length = 0;
    FILE *stream = parse->said.length ? open_memstream(&hint, &length) : NULL;
    if (!stream)
        return false;
    argp_help(state->root_argp, stream, ARGP_HELP_SEE, state->name);
    bool hinted = fclose(stream) == 0 && !parse->said.failed && length <= parse->said.length &&
                  memcmp(parse->said.data + parse->said.length - length, hint, length) == 0;
    free(hint);
    return hinted;
}

/* The root parser is the first to get ARGP_KEY_ERROR. It exits there, so that the caller's parsers
 * are not told of an error at which libc would have exited. */
static error_t parse_top(int key, char *argument, struct argp_state *state) {
    struct parse *parse = state->input;
    (void)argument;
    if (key == ARGP_KEY_ERROR && has_hinted(parse, state))
        leave(parse->caller, argp_err_exit_status);
    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    state->child_inputs[0] = parse->input;
    state->child_inputs[1] = parse;
    return 0;
}

static struct parse *parse_of(const struct argp_state *state) {
    bool is_wrapped = state && state->root_argp && state->root_argp->parser == parse_top;
    return is_wrapped ? (struct parse *)state->root_argp : NULL;
}

/* Where libc prints nothing, it does not exit either. */
static bool wants_exit(const struct argp_state *state, const FILE *stream) {
    if (!state || !stream)
        return stream != NULL;
    return !(state->flags & ARGP_NO_ERRS) &&
           (!(state->flags & ARGP_NO_EXIT) || (parse_of(state) && parse_of(state)->owes_exits));
}

static FILE *errors_of(const struct argp_state *state) {
    return state ? state->err_stream : stderr;
}

static void forget_said(struct parse *parse) {
    if (!parse)
        return;
    free(parse->said.data);
    parse->said = (struct text){0};
}

/* A copy of the state that libc's printing functions will not exit for. */
static struct argp_state *harmless(const struct argp_state *state, struct argp_state *copy) {
    *copy = state
                ? *state
                : (struct argp_state){.name = program_invocation_short_name, .err_stream = stderr};
    copy->flags |= ARGP_NO_EXIT;
    return copy;
}

/* The value of one of argp's variables. libc was linked before the caller and does not see the
 * caller's definition, so that is looked up here. */
static void *variable(const struct module *caller, const char *name, void *in_libc) {
    void **own = module_symbol(caller, name, NULL);
    return own ? *own : in_libc;
}

static void hook_state_help(const struct module *caller, const struct argp_state *state,
                            FILE *stream, unsigned flags) {
    struct argp_state copy;
    const char *in_libc = argp_program_bug_address;
    const char *address = variable(caller, "argp_program_bug_address", (void *)in_libc);
    argp_program_bug_address = address ? text_intern(address) : NULL;
    argp_state_help(harmless(state, &copy), stream, flags);
    argp_program_bug_address = in_libc;
    forget_said(parse_of(state));
    if (wants_exit(state, stream) && (flags & (ARGP_HELP_EXIT_ERR | ARGP_HELP_EXIT_OK)))
        leave(caller, flags & ARGP_HELP_EXIT_ERR ? argp_err_exit_status : 0);
}

static void hook_usage(const struct module *caller, const struct argp_state *state) {
    hook_state_help(caller, state, stderr, ARGP_HELP_STD_USAGE);
}

static void PRINTF(4, 0) complain(const struct argp_state *state, int number, bool with_hint,
                                  const char *format, va_list arguments) {
    struct argp_state copy;
    char *message = NULL;
    if (!format || vasprintf(&message, format, arguments) < 0)
        message = NULL;
    if (with_hint)
        argp_error(harmless(state, &copy), "%s", message ? message : "");
    else
        argp_failure(harmless(state, &copy), 0, number, message ? "%s" : NULL, message);
    free(message);
}

static void PRINTF(2, 3) hook_error(const struct argp_state *state, const char *format, ...) {
    const struct module *caller = hook_caller();
    va_list arguments;
    va_start(arguments, format);
    complain(state, 0, true, format, arguments);
    va_end(arguments);
    if (wants_exit(state, errors_of(state)))
        leave(caller, argp_err_exit_status);
}

static void PRINTF(4, 5)
    hook_failure(const struct argp_state *state, int status, int number, const char *format, ...) {
    const struct module *caller = hook_caller();
    va_list arguments;
    va_start(arguments, format);
    complain(state, number, false, format, arguments);
    va_end(arguments);
    if (status && wants_exit(state, errors_of(state)))
        leave(caller, status);
}

static ssize_t note_complaint(void *argument, const char *text, size_t size) {
    struct parse *parse = argument;
    text_add(&parse->said, "%.*s", (int)size, text);
    return (ssize_t)fwrite(text, 1, size, parse->errors);
}

/* Called for ARGP_KEY_INIT of the last child, when the caller's parsers have already chosen their
 * flags and streams. */
static void take_over_exits(struct parse *parse, struct argp_state *state) {
    parse->owes_exits = !(state->flags & ARGP_NO_EXIT);
    parse->errors = state->err_stream;
    state->flags |= ARGP_NO_EXIT;
    if (parse->owes_exits && parse->errors)
        state->err_stream = parse->complaints;
}

static void show_version(const struct parse *parse, struct argp_state *state) {
    if (parse->print_version)
        parse->print_version(state->out_stream, state);
    else
        fprintf(state->out_stream, "%s\n", parse->version);
    if (parse->owes_exits)
        leave(parse->caller, 0);
}

/* Unlike libc's option, this leaves the process's name alone. */
static void set_name(struct argp_state *state, char *name) {
    state->name = basename(name);
    if ((state->flags & (ARGP_PARSE_ARGV0 | ARGP_NO_ERRS)) == ARGP_PARSE_ARGV0)
        state->argv[0] = name;
}

static error_t parse_standard(int key, char *argument, struct argp_state *state) {
    struct parse *parse = state->input;
    if (key == ARGP_KEY_INIT)
        take_over_exits(parse, state);
    else if (key == '?' || key == OPTION_USAGE)
        hook_state_help(parse->caller, state, state->out_stream,
                        key == '?' ? ARGP_HELP_STD_HELP : ARGP_HELP_USAGE | ARGP_HELP_EXIT_OK);
    else if (key == 'V')
        show_version(parse, state);
    else if (key == OPTION_NAME)
        set_name(state, argument);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void parse_free(struct parse *parse) {
    fclose(parse->complaints);
    free(parse->said.data);
    free(parse);
}

static void free_parses(struct context *context) {
    for (void *parse; locked_pop(resource_state(context, &argp_resource), &parse);)
        parse_free(parse);
}

const struct resource argp_resource = {RESOURCE_STATE(struct list), .undo = free_parses};

static struct parse *parse_new(const struct module *caller, void *input) {
    struct parse *parse = calloc(1, sizeof *parse);
    FILE *complaints =
        parse ? fopencookie(parse, "w", (cookie_io_functions_t){.write = note_complaint}) : NULL;
    if (!complaints) {
        free(parse);
        return NULL;
    }
    setvbuf(complaints, NULL, _IONBF, 0);
    void *print = variable(caller, "argp_program_version_hook",
                           as_address((any_function)argp_program_version_hook));
    *parse = (struct parse){
        .complaints = complaints,
        .caller = caller,
        .version = variable(caller, "argp_program_version", (void *)argp_program_version),
        .print_version = (void (*)(FILE *, struct argp_state *))as_function(print),
        .input = input};
    if (locked_push(resource_use(caller->context, &argp_resource), parse))
        return parse;
    parse_free(parse);
    return NULL;
}

static error_t hook_parse(const struct argp *argp, int argc, char **argv, unsigned flags,
                          int *index, void *input) {
    static const struct argp nothing;
    static const struct argp_option options[] = {
        {"version", 'V', NULL, 0, "Print program version", -1},
        {"help", '?', NULL, 0, "Give this help list", -1},
        {"usage", OPTION_USAGE, NULL, 0, "Give a short usage message", -1},
        {"program-name", OPTION_NAME, "NAME", OPTION_HIDDEN, NULL, -1},
        {0}};
    const struct module *caller = hook_caller();
    if (flags & (ARGP_NO_EXIT | ARGP_NO_ERRS))
        return argp_parse(argp, argc, argv, flags, index, input);
    struct parse *parse = parse_new(caller, input);
    if (!parse)
        return ENOMEM;
    /* `first` skips --version if there is no version to print, and all four for ARGP_NO_HELP. */
    size_t first = parse->version || parse->print_version ? 0 : 1;
    if (flags & ARGP_NO_HELP)
        first = 4;
    const struct argp standard = {options + first, parse_standard, .argp_domain = "libc"};
    const struct argp_child children[] = {
        {.argp = argp ? argp : &nothing}, {.argp = &standard}, {0}};
    parse->top = (struct argp){.parser = parse_top, .children = children};
    return argp_parse(&parse->top, argc, argv, flags | ARGP_NO_HELP, index, parse);
}

void argp_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        VARIADIC("argp_parse", hook_parse),     VARIADIC("argp_error", hook_error),
        VARIADIC("argp_failure", hook_failure), WITH_CALLER("argp_state_help", hook_state_help),
        WITH_CALLER("argp_usage", hook_usage),
    };
    hooks_add(table, rows, COUNT(rows));
}
