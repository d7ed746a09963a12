/* Each hook has libc print the message without exiting, and then calls context_exit itself. */
#include "messages.h"

#include "arch/thunk.h"
#include "base/macros.h"
#include "base/text.h"
#include "context/exit.h"
#include "context/frame.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/module.h"

#include <err.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>

static _Noreturn void leave(const struct module *caller, int status) {
    context_exit(caller->context, (struct ending){.code = status});
}

static _Noreturn void PRINTF(3, 0)
    hook_verr(const struct module *caller, int status, const char *format, va_list arguments) {
    vwarn(format, arguments);
    leave(caller, status);
}

static _Noreturn void PRINTF(3, 0)
    hook_verrx(const struct module *caller, int status, const char *format, va_list arguments) {
    vwarnx(format, arguments);
    leave(caller, status);
}

static _Noreturn void PRINTF(2, 3) hook_err(int status, const char *format, ...) {
    const struct module *caller = hook_caller();
    va_list arguments;
    va_start(arguments, format);
    vwarn(format, arguments);
    va_end(arguments);
    leave(caller, status);
}

static _Noreturn void PRINTF(2, 3) hook_errx(int status, const char *format, ...) {
    const struct module *caller = hook_caller();
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    leave(caller, status);
}

struct source_line {
    const char *file;
    unsigned number;
};

/* There is no verror(), so the message is formatted first. */
static void PRINTF(3, 0)
    report(int number, const struct source_line *line, const char *format, va_list arguments) {
    char *message = NULL;
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    if (line)
        error_at_line(0, number, line->file, line->number, "%s", message ? message : format);
    else
        error(0, number, "%s", message ? message : format);
    free(message);
}

static void PRINTF(3, 4) hook_error(int status, int number, const char *format, ...) {
    const struct module *caller = hook_caller();
    va_list arguments;
    va_start(arguments, format);
    report(number, NULL, format, arguments);
    va_end(arguments);
    if (status)
        leave(caller, status);
}

/* With error_one_per_line, libc keeps the pointer to the file's name, so it gets a copy that
 * outlives the module. For a repeated line it neither prints nor exits, which the unchanged
 * error_message_count shows. */
static void PRINTF(5, 6) hook_error_at_line(int status, int number, const char *file, unsigned line,
                                            const char *format, ...) {
    const struct module *caller = hook_caller();
    const unsigned *count = libc_variable(&error_message_count);
    bool once = *(int *)libc_variable(&error_one_per_line);
    unsigned before = *count;
    va_list arguments;
    va_start(arguments, format);
    report(number, &(struct source_line){once && file ? text_intern(file) : file, line}, format,
           arguments);
    va_end(arguments);
    if (status && (!once || *count != before))
        leave(caller, status);
}

void message_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        VARIADIC("err", hook_err, .flags = HOOK_LEAVES_NOTHING),
        VARIADIC("errx", hook_errx, .flags = HOOK_LEAVES_NOTHING),
        PASSING("verr", hook_verr),
        PASSING("verrx", hook_verrx),
        VARIADIC("error", hook_error, .flags = HOOK_LEAVES_NOTHING),
        VARIADIC("error_at_line", hook_error_at_line, .flags = HOOK_LEAVES_NOTHING),
    };
    hooks_add(table, rows, COUNT(rows));
}
