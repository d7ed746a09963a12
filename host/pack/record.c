/* Runs the program with two logs. trace.c logs each file that is touched, for touched.c. The other
 * log has each dlopen, and its libraries are taken here. In a process recorder/recorder.c writes
 * that log, and in a context a loader of this file does. */
#include "record.h"

#include "closure.h"
#include "libraries.h"
#include "own_files.h"
#include "ownership.h"
#include "pack.h"
#include "places.h"
#include "report.h"
#include "starts.h"
#include "touched.h"
#include "trace.h"
#include "tree.h"

#include <berth_loader.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *log_path;
static _Thread_local char *last_name;

static void write_down(const char *name, const char *path) {
    struct buffer record = {0};
    /* The first two strings: no program, and the folder "/". */
    buffer_add(&record, "\0/", 3);
    buffer_add(&record, name, strlen(name) + 1);
    buffer_add(&record, path, strlen(path) + 1);
    int log = open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (log < 0 || !write_all(log, record.bytes, record.size))
        say("cannot record %s: %m", name);
    close(log);
    free(record.bytes);
}

/* This loader stands at the front of the chain, so it sees each name that a context asks for. The
 * runtime's input events then bring the candidate files to see_candidate. */
static berth_answer see_request(void *state, berth_request *request) {
    (void)state;
    free(last_name);
    last_name = request->kind == BERTH_REQUEST_PROGRAM ? NULL : must(strdup(request->name));
    if (last_name)
        write_down(last_name, "");
    return BERTH_DECLINED;
}

static void see_candidate(const char *path) {
    if (last_name && strcmp(basename(path), basename(last_name)) == 0 && access(path, R_OK) == 0)
        write_down(last_name, path);
}

static void add_to_variable(const char *name, const char *entry) {
    const char *list = getenv(name);
    char *value = must_format("%s%s%s", entry, list && *list ? ":" : "", list ? list : "");
    setenv(name, value, 1);
    free(value);
}

/* Runs the program, in the traced child. It asks for spare static TLS, since with an audit module
 * ld.so sizes that before it has seen the libraries. */
static _Noreturn void run_recorded(const void *argument) {
    const struct pack *pack = argument;
    static const berth_loader onlooker = {sizeof onlooker, .resolve = see_request};
    static struct app app;
    const struct options *options = pack->app->options;
    berth_context *context = NULL;
    if (options->given & OPTION_JSON)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    setenv(RECORD_VARIABLE, log_path, 1);
    add_to_variable("LD_AUDIT", own_file("recorder.so"));
    add_to_variable("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=32768");
    app = (struct app){options, see_candidate, .is_quiet = true};
    int code = app_open(&app, NULL);
    if (code || (code = app_choose_program(&app)))
        _exit(code);
    if (app.may_mean_command)
        pass_over_packs(pack, &app.program);
    berth_status status = berth_runtime_add_loader(app.runtime, "record", &onlooker, NULL, 0);
    status = status ? status : app_open_context(&app, &context);
    berth_run_options run = app_run_options(&app, context);
    status = status ? status : berth_context_run(context, app.program, app.argv, &run, &code);
    exit(status ? app_report(&app, status) : code);
}

/* Makes a memory file. *path is a name by which other processes can open it. */
static int create_log(char **path) {
    /* Not built from getpid, since /proc may belong to another PID namespace. */
    char *descriptors = realpath("/proc/self/fd", NULL);
    if (!descriptors)
        give_up(EXIT_BERTH, "cannot record without /proc: %m");
    int log = memfd_create("record", MFD_CLOEXEC);
    if (log < 0)
        give_up(EXIT_BERTH, "cannot record: %m");
    *path = must_format("%s/%d", descriptors, log);
    free(descriptors);
    return log;
}

/* Returns the log of trace.h. The log of dlopen calls is at log_path. */
static struct buffer record(const struct pack *pack) {
    char *trace_path = NULL;
    int trace = create_log(&trace_path);
    create_log(&log_path);
    ownership_begin_run();
    int status = trace_run(run_recorded, pack, trace);
    if (status)
        say("the recorded run has ended with status %d, so it may not have opened all that it "
            "needs",
            status);
    struct buffer log = read_whole(trace_path);
    free(trace_path);
    return log;
}

struct opening {
    const char *program;
    const char *folder;
    const char *name;
    const char *path;
};

static bool has_place(const struct pack *pack, const char *path) {
    char *place = place_of(pack, path);
    bool has = tree_find(pack, place);
    free(place);
    return has;
}

/* Only a dlopen by a packed program or a context counts. glibc's modules for names and character
 * sets do not, since they must match the glibc that runs. */
static bool is_of_interest(const struct pack *pack, const struct opening *opening) {
    const char *name = basename(opening->name);
    bool is_packed = *opening->program != '/' ||
                     !strncmp(opening->program, "/memfd:", strlen("/memfd:")) ||
                     has_place(pack, opening->program);
    return is_packed && !strstr(opening->name, "/gconv/") &&
           strncmp(name, "libnss_", strlen("libnss_")) != 0 &&
           !is_left_to_system(
               pack, &(struct module){(char *)name, *opening->path ? (char *)opening->path : NULL});
}

/* Makes the name that was asked for lead to the entry. An absolute path into the app folder needs
 * nothing: the program has built it from its own place, and will build it anew in the pack. */
static void redirect(struct pack *pack, const char *name, const struct pack_entry *entry) {
    if (!strchr(name, '/'))
        offer_library(pack, name, entry);
    if (!strchr(name, '/') || (*name == '/' && pack->takes_app_folder && is_in_root(pack, entry)))
        return;
    buffer_add_word(&pack->redirects, TAG_LIBRARY, name);
    buffer_add_word(&pack->redirects, TAG_LIBRARY_PLACE, entry->place);
}

static void take_opened(struct pack *pack, const struct opening *opening) {
    bool has_file = *opening->path && strncmp(opening->path, "/proc/", strlen("/proc/")) != 0;
    const char *asked = has_file ? opening->path : opening->name;
    char *name = strchr(asked, '/') && *asked != '/' ? must_format("%s/%s", opening->folder, asked)
                                                     : must(strdup(asked));
    struct pack_entry *entry = has_file && has_suffix(name, ".dll")
                                   ? tree_take_file(pack, name)
                                   : take_library(pack, name, false);
    if (entry && strchr(name, '/') && !entry->bytes && !path_below(entry->place, "lib"))
        tree_take_file(pack, name);
    if (entry)
        redirect(pack, opening->name, entry);
    free(name);
}

static const char *next_string(const char **at, const struct buffer *log) {
    const char *string = *at;
    *at += *at < log->bytes + log->size ? strlen(*at) + 1 : 0;
    return string;
}

/* The records that have a file come first, since they say best what a name stands for. */
static void take_all_opened(struct pack *pack) {
    struct buffer log = read_whole(log_path);
    for (int wants_file = 1; wants_file >= 0; wants_file--)
        for (const char *at = log.bytes; at < log.bytes + log.size;) {
            struct opening opening = {0};
            opening.program = next_string(&at, &log);
            opening.folder = next_string(&at, &log);
            opening.name = next_string(&at, &log);
            opening.path = next_string(&at, &log);
            if (*opening.name && (*opening.path != '\0') == wants_file &&
                is_of_interest(pack, &opening))
                take_opened(pack, &opening);
        }
    free(log.bytes);
}

/* For a .NET program the touched files are not taken. Most would be its runtime, which is left to
 * the system. */
void take_recorded(struct pack *pack, const struct starts *starts) {
    struct buffer touched = record(pack);
    if (!pack->runtime)
        take_touched(pack, starts, &touched);
    take_all_opened(pack);
    report_left_out(pack);
    free(touched.bytes);
}
