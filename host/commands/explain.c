/* berth explain: prints the tree of modules that a run would load, as text or as JSON. libberth
 * visits the modules depth first, and each is printed as it comes. */
#include "app.h"
#include "commands.h"
#include "json.h"
#include "options.h"
#include "report.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct printer {
    bool colour;
    char *why_process; /* NULL if the program does not run as one */
    size_t count;
    unsigned depth; /* of the last module */
};

enum colour {
    BOLD = 1,
    DIM = 2,
    RED = 31,
    GREEN = 32
};

static const char *const sharing_names[] = {"private", "shared", "imported"};

static void print_text(const struct printer *printer, enum colour colour, const char *text) {
    if (printer->colour)
        printf("\033[%dm", colour);
    print_harmless(text);
    if (printer->colour)
        fputs("\033[0m", stdout);
}

/* Prints each line of `note` below its module, and frees `note`. */
static void print_note(const struct printer *printer, const berth_resolution *module,
                       enum colour colour, char *note) {
    char *rest = note;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        printf("%*s| ", 2 * (int)module->depth + 2, "");
        print_text(printer, colour, line);
        putchar('\n');
    }
    free(note);
}

static const char *route_in_words(const char *route) {
    if (strcmp(route, "context") == 0)
        return "in a context";
    return strcmp(route, "process") == 0 ? "as a process" : "through its loader";
}

static void print_notes(const struct printer *printer, const berth_resolution *module) {
    if (module->route)
        print_note(
            printer, module, BOLD,
            must_format("runs %s, since %s", route_in_words(module->route), module->route_reason));
    if (module->entry)
        print_note(printer, module, BOLD, must_format("entry point: %s", module->entry));
    /* A missing module's problem lists the attempts itself. */
    for (const berth_attempt *const *each = module->attempts; module->path && *each; each++)
        print_note(printer, module, DIM,
                   must_format("passed over: %s  %s%s%s", (*each)->loader,
                               (*each)->path ? short_path((*each)->path) : "",
                               (*each)->path ? ": " : "", (*each)->reason));
    for (const char *const *problem = module->problems; *problem; problem++)
        print_note(printer, module, RED, must(strdup(*problem)));
}

static void note_way(struct printer *printer, const berth_resolution *module) {
    if (module->route && strcmp(module->route, "process") == 0)
        printer->why_process = must(strdup(module->route_reason));
}

static void print_module(const berth_resolution *module, void *user) {
    struct printer *printer = user;
    note_way(printer, module);
    printer->count++;
    printf("%*s", 2 * (int)module->depth, "");
    print_text(printer, BOLD, module->name);
    fputs(" => ", stdout);
    print_text(printer, module->path ? GREEN : RED,
               module->path ? short_path(module->path) : "not found");
    char *how = NULL;
    if (module->repeated)
        how = must(strdup("  (see above)"));
    else if (module->path)
        how = must_format("  (%s; %s: %s)", sharing_names[module->sharing], module->loader,
                          module->rule);
    if (how)
        print_text(printer, DIM, how);
    free(how);
    putchar('\n');
    print_notes(printer, module);
}

static void print_member(const char *before, const char *name, const char *value) {
    printf("%s\"%s\": ", before, name);
    json_string(value);
}

static void print_json_lists(const berth_resolution *module) {
    fputs(", \"attempts\": [", stdout);
    for (size_t i = 0; module->attempts[i]; i++) {
        print_member(i ? ", {" : "{", "loader", module->attempts[i]->loader);
        print_member(", ", "path", module->attempts[i]->path);
        print_member(", ", "reason", module->attempts[i]->reason);
        putchar('}');
    }
    fputs("], \"problems\": [", stdout);
    for (size_t i = 0; module->problems[i]; i++) {
        fputs(i ? ", " : "", stdout);
        json_string(module->problems[i]);
    }
    putchar(']');
}

/* Closes the lists of dependencies that are open at `depth` and below. */
static void close_json(const struct printer *printer, unsigned depth) {
    for (unsigned open = printer->depth + 1; printer->count && open > depth; open--)
        fputs("]}", stdout);
}

static void print_json_module(const berth_resolution *module, void *user) {
    struct printer *printer = user;
    note_way(printer, module);
    close_json(printer, module->depth);
    if (printer->count++)
        printf("%s\n%*s", module->depth > printer->depth ? "" : ",", 2 * (int)module->depth, "");
    printer->depth = module->depth;
    print_member("{", "name", module->name);
    print_member(", ", "path", module->path);
    print_member(", ", "loader", module->loader);
    print_member(", ", "rule", module->rule);
    print_member(", ", "sharing", sharing_names[module->sharing]);
    if (module->depth == 0) {
        print_member(", ", "entry", module->entry);
        print_member(", ", "route", module->route);
        print_member(", ", "route_reason", module->route_reason);
    }
    printf(", \"repeated\": %s", module->repeated ? "true" : "false");
    print_json_lists(module);
    fputs(", \"dependencies\": [", stdout);
}

static bool wants_colour(void) {
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && !strcmp(terminal, "dumb"));
}

static int explain_program(const struct app *app) {
    bool json = app->options->given & OPTION_JSON;
    struct printer printer = {.colour = wants_colour()};
    berth_context *context = NULL;
    berth_status status = app_open_context(app, &context);
    berth_run_options options = app_run_options(app, context);
    if (!status)
        status = berth_context_explain(context, app->program, &options,
                                       json ? print_json_module : print_module, &printer);
    if (json && printer.count) {
        close_json(&printer, 0);
        putchar('\n');
    }
    fflush(stdout);
    if (status && printer.count)
        say("%.*s", (int)strcspn(berth_error(), "\n"), berth_error());
    int code = status && !printer.count ? app_report(app, status) : exit_status_for(status);
    uint32_t allowing =
        BERTH_RUN_ALLOW_PROCESS | BERTH_RUN_PREFER_PROCESS | BERTH_RUN_FORCE_PROCESS;
    if (!code && printer.why_process && !(options.flags & allowing)) {
        say("a context is asked for, but it can only run as a process, since %s",
            printer.why_process);
        code = EXIT_BERTH;
    }
    free(printer.why_process);
    berth_context_close(context);
    return code;
}

int command_explain(const struct options *options) {
    struct app app = {.options = options};
    int code = has_conflict(options) ? EXIT_BERTH : app_open(&app, NULL);
    code = code ? code : app_choose_program(&app);
    if (!code && app.rest[0]) {
        say("berth explain takes no '%s' after TARGET; its options come first", app.rest[0]);
        code = EXIT_BERTH;
    }
    code = code ? code : explain_program(&app);
    app_close(&app);
    return code;
}
