/* Guesses which files a failed compilation depends on, so that --watch knows what to wait for. The
 * compiler leaves no list of headers then, but its messages name the files with errors and the
 * headers that are missing. */
#include "source.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define AROUND_NAMES " \t\n:'\"<>"

static void report(const struct job *job, const char *folder, const char *name, size_t length,
                   bool must_exist) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%.*s", name[0] == '/' ? "" : folder, (int)length, name) <
            PATH_MAX &&
        length && (!must_exist || access(path, F_OK) == 0))
        job->request->depend(job->request, path);
}

static void report_header(const struct job *job, const char *name, size_t length) {
    report(job, job->folder, name, length, false);
    for (char **word = job->command.items; *word; word++)
        if (strncmp(*word, "-I/", 3) == 0)
            report(job, *word + 2, name, length, false);
}

static void report_library(const struct job *job, const char *name) {
    static const char *const suffixes[] = {"a", "so"};
    char file[NAME_MAX + 1];
    for (char **word = job->command.items; *word; word++)
        for (size_t i = 0; strncmp(*word, "-L/", 3) == 0 && i < 2; i++) {
            snprintf(file, sizeof file, "lib%s.%s", name, suffixes[i]);
            report(job, *word + 2, file, strlen(file), false);
        }
}

void suspects_report(const struct job *job, const char *messages) {
    for (char **word = job->command.items; *word; word++)
        if (strncmp(*word, "-l", 2) == 0)
            report_library(job, *word + 2);
    for (const char *line = messages; *line; line += strspn(line, "\n")) {
        report(job, job->folder, line, strcspn(line, ":\n"), true);
        line += strcspn(line, "\n");
    }
    for (const char *word = messages; *(word += strspn(word, AROUND_NAMES));) {
        size_t length = strcspn(word, AROUND_NAMES);
        if (memmem(word, length, ".h", 2))
            report_header(job, word, length);
        word += length;
    }
}
