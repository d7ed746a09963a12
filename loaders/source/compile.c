/* Running the compiler, without a shell. It reads the text from its standard input, so what is
 * compiled is exactly what the cache's key holds, and no file name can pass for an option. */
#include "source.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum scratch_file {
    TEXT,
    MESSAGES,
    RULE,
    OBJECT,
    SCRATCH_FILES
};
enum {
    MAX_MESSAGES = 64 << 10,
    NAME_ROOM = 16
};

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct scratch {
    char folder[PATH_MAX - NAME_ROOM];
    char files[SCRATCH_FILES][PATH_MAX];
};

static bool scratch_create(struct scratch *scratch) {
    static const char *const names[] = {"text", "messages", "rule", "module.so"};
    const char *parent = secure_getenv("TMPDIR");
    snprintf(scratch->folder, sizeof scratch->folder, "%s/berth-XXXXXX",
             parent && parent[0] == '/' ? parent : "/tmp");
    if (!mkdtemp(scratch->folder))
        return false;
    for (size_t i = 0; i < SCRATCH_FILES; i++)
        snprintf(scratch->files[i], PATH_MAX, "%s/%s", scratch->folder, names[i]);
    return true;
}

static void scratch_remove(const struct scratch *scratch) {
    for (size_t i = 0; i < SCRATCH_FILES; i++)
        unlink(scratch->files[i]);
    rmdir(scratch->folder);
}

/* Makes messages, __FILE__ and debuggers name the user's file. */
static void write_line_directive(FILE *out, const char *name) {
    fputs("#line 1 \"", out);
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("\"\\?", *at))
            fprintf(out, "\\%03o", (unsigned char)*at);
        else
            fputc(*at, out);
    fputs("\"\n", out);
}

/* Writes the compiler's input, without a byte order mark or a #! line. That line's newline stays,
 * so that line numbers are right. */
static bool write_text(const struct job *job, const char *path) {
    const char *text = job->text;
    const char *end = text + job->text_size;
    if (end - text >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0)
        text += 3;
    if (end - text >= 2 && memcmp(text, "#!", 2) == 0)
        while (text < end && *text != '\n')
            text++;
    struct bytes source = {0};
    FILE *out = open_memstream(&source.data, &source.size);
    if (!out)
        return false;
    write_line_directive(out, job->name);
    fwrite(text, 1, (size_t)(end - text), out);
    bool whole = !ferror(out);
    whole = fclose(out) == 0 && whole && source.data;
    int file = whole ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    whole = file >= 0 && bytes_write(file, source.data, source.size);
    free(source.data);
    return file >= 0 && close(file) == 0 && whole;
}

static int arrange_files(posix_spawn_file_actions_t *actions, const struct job *job,
                         const struct scratch *scratch) {
    bool arranged =
        !posix_spawn_file_actions_addopen(actions, STDIN_FILENO, scratch->files[TEXT], O_RDONLY,
                                          0) &&
        !posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, scratch->files[MESSAGES],
                                          O_WRONLY | O_CREAT, 0600) &&
        !posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO) &&
        !posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1) &&
        !posix_spawn_file_actions_addchdir_np(actions, job->folder);
    return arranged ? 0 : ENOMEM;
}

/* A set-uid host gives the compiler a bare environment, since the user's could tell it what to run.
 * SIGCHLD gets its default action: if the host ignores it, the compiler would inherit that and
 * could not wait for its own children. */
static int spawn(const struct job *job, const struct scratch *scratch, char *const *argv,
                 pid_t *child) {
    static char *const bare_environment[] = {"PATH=/usr/bin:/bin", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = arrange_files(&actions, job, scratch);
    if (!error)
        error = posix_spawn(child, argv[0], &actions, &attributes, argv,
                            getauxval(AT_SECURE) ? bare_environment : environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* If the host reaps all children itself, waitpid fails and *status stays 0. A failure then shows
 * only in the missing object. */
static bool run_compiler(const struct job *job, const struct scratch *scratch, int *status) {
    struct words argv = {0};
    pid_t child = 0;
    words_add_all(&argv, &job->command);
    const char *outputs[] = {"-MD", "-MF", scratch->files[RULE], "-o", scratch->files[OBJECT]};
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++)
        words_add(&argv, "%s", outputs[i]);
    int error = argv.failed ? ENOMEM : spawn(job, scratch, argv.items, &child);
    words_free(&argv);
    while (!error && waitpid(child, status, 0) < 0 && errno == EINTR) {
    }
    errno = error;
    return !error;
}

static struct bytes read_messages(const struct scratch *scratch) {
    struct bytes messages;
    bytes_read(scratch->files[MESSAGES], &messages);
    while (messages.size && messages.data[messages.size - 1] == '\n')
        messages.data[--messages.size] = '\0';
    return messages;
}

static void report_warnings(const struct job *job, const struct scratch *scratch) {
    struct bytes messages = read_messages(scratch);
    if (messages.size)
        job->request->notice(job->request, messages.data);
    free(messages.data);
}

static berth_answer report_failure(const struct job *job, const struct scratch *scratch,
                                   int status) {
    struct bytes messages = read_messages(scratch);
    const char *text = messages.size ? messages.data : "(no messages)";
    suspects_report(job, text);
    job->request->fail(job->request, "%s %s:\n%.*s%s", basename(job->command.items[0]),
                       WIFSIGNALED(status) ? "was killed" : "could not compile it", MAX_MESSAGES,
                       text, messages.size > MAX_MESSAGES ? "\n(and more)" : "");
    free(messages.data);
    return BERTH_FAILED;
}

/* If the compiler has not listed the headers, the object is used but not cached, since a change to
 * them could not be noticed. */
static void record_inputs(struct job *job, const struct scratch *scratch, struct timespec started) {
    struct bytes rule;
    struct words headers = {0};
    if (!bytes_read(scratch->files[RULE], &rule))
        return;
    make_rule_read(rule.data, &headers);
    job->cacheable = !headers.failed && inputs_record(job, &headers, started);
    words_free(&headers);
    free(rule.data);
}

static berth_answer compile_in(struct job *job, const struct scratch *scratch) {
    berth_request *request = job->request;
    struct timespec started;
    int status = 0;
    clock_gettime(CLOCK_REALTIME, &started);
    if (!write_text(job, scratch->files[TEXT]))
        return request->fail(request, "cannot write to %s: %m", scratch->folder);
    if (!run_compiler(job, scratch, &status))
        return request->fail(request, "cannot start %s: %m", job->command.items[0]);
    if (status != 0 || !bytes_read(scratch->files[OBJECT], &job->object))
        return status != 0 || errno == ENOENT
                   ? report_failure(job, scratch, status)
                   : request->fail(request, "cannot read the compiler's output: %m");
    report_warnings(job, scratch);
    record_inputs(job, scratch, started);
    return BERTH_FOUND;
}

berth_answer compile(struct job *job) {
    struct scratch scratch;
    if (!scratch_create(&scratch))
        return job->request->fail(job->request, "cannot make %s to compile in: %m; set TMPDIR",
                                  scratch.folder);
    berth_answer answer = compile_in(job, &scratch);
    scratch_remove(&scratch);
    return answer;
}
