/* The source loader: which requests it takes, and the command that it compiles them with. */
#include "source.h"

#include "builtin.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum language {
    NO_SOURCE,
    C_SOURCE,
    CXX_SOURCE
};

static enum language language_of(const char *name) {
    const char *suffix = strrchr(name, '.');
    if (suffix && strcmp(suffix, ".c") == 0)
        return C_SOURCE;
    bool cxx =
        suffix && (!strcmp(suffix, ".cc") || !strcmp(suffix, ".cpp") || !strcmp(suffix, ".cxx"));
    return cxx ? CXX_SOURCE : NO_SOURCE;
}

bool is_berth_line(const char *line) {
    for (const char *at = line; (at = strstr(at, "berth"));) {
        at += strlen("berth");
        if (strspn(at, " \t") && strncmp(at + strspn(at, " \t"), "run", strlen("run")) == 0)
            return strncmp(line, "#!", 2) == 0;
    }
    return false;
}

static bool begins_as_berth_script(const char *path) {
    char line[256] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool has_line = file >= 0 && read(file, line, sizeof line - 1) > 0;
    if (file >= 0)
        close(file);
    line[strcspn(line, "\n")] = '\0';
    return has_line && is_berth_line(line);
}

/* Whether an error means that the file is not there. After any other error a search must stop,
 * since going on could find another compiler of the same name. */
static bool is_absence(int error) {
    return error == ENOENT || error == ENOTDIR || error == EACCES || error == ELOOP ||
           error == ENAMETOOLONG;
}

/* Also gives the compiler's status. Its size and time go into the cache's key, so that an upgrade
 * of the compiler compiles anew. */
static bool find_compiler(const char *name, char path[PATH_MAX], struct stat *status) {
    errno = ENOENT;
    const char *list = strchr(name, '/') ? NULL : secure_getenv("PATH");
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && stat(path, status) == 0;
    for (list = list ? list : "/usr/bin:/bin"; *(list += strspn(list, ":"));) {
        int length = (int)strcspn(list, ":");
        if (list[0] == '/' && snprintf(path, PATH_MAX, "%.*s/%s", length, list, name) < PATH_MAX &&
            stat(path, status) == 0 && S_ISREG(status->st_mode) && (status->st_mode & 0111))
            return true;
        if (!is_absence(errno))
            return false;
        list += length;
    }
    return false;
}

static void add_arguments(struct job *job, const struct source_options *options, bool cxx) {
    static const char *const always[] = {"-shared", "-fPIC", "-O2"};
    struct words *command = &job->command;
    for (size_t i = 0; i < sizeof always / sizeof *always; i++)
        words_add(command, "%s", always[i]);
    words_add_all(command, &options->flags);
    const char *folder = job->request->folder(job->request, BERTH_FOLDERS_HEADERS, 0);
    if (folder)
        words_add(command, "-I%s", folder);
    /* Standard input has no suffix, so its language is named. -xnone ends that for the
     * libraries. */
    words_add(command, cxx ? "-xc++" : "-xc");
    words_add(command, "-");
    words_add(command, "-xnone");
    for (size_t i = 0; options->libraries.count &&
                       (folder = job->request->folder(job->request, BERTH_FOLDERS_SEARCH, i));
         i++)
        words_add(command, "-L%s", folder);
    words_add_all(command, &options->libraries);
}

/* The key holds the text itself, so no collision of hashes can serve the wrong object. */
static bool make_key(struct job *job, const struct stat *compiler) {
    static const char *const variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
                                            "LIBRARY_PATH"};
    FILE *key = open_memstream(&job->key.data, &job->key.size);
    if (!key)
        return false;
    bool whole =
        fprintf(key, "%s%c%s%c%ld %ld.%ld", job->name, 0, job->folder, 0, compiler->st_size,
                compiler->st_mtim.tv_sec, compiler->st_mtim.tv_nsec) > 0;
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = secure_getenv(variables[i]);
        whole &= fprintf(key, "%c%s", 0, value ? value : "") > 0;
    }
    for (size_t i = 0; i < job->command.count; i++)
        whole &= fprintf(key, "%c%s", 0, job->command.items[i]) > 0;
    whole &= fputc(0, key) != EOF && fwrite(job->text, 1, job->text_size, key) == job->text_size;
    return fclose(key) == 0 && whole && job->key.data;
}

/* The source's folder, or else the current one: the name that a host gives its text need not lie in
 * a real folder. */
static char *working_folder(const char *name) {
    const char *slash = name[0] == '/' ? strrchr(name, '/') : NULL;
    char *folder = slash ? strndup(name, (size_t)(slash - name + 1)) : NULL;
    if (slash && (!folder || access(folder, F_OK) == 0 || !is_absence(errno)))
        return folder;
    free(folder);
    return getcwd(NULL, 0);
}

static berth_answer prepare(struct job *job, const struct source_options *options) {
    bool cxx = language_of(job->name) == CXX_SOURCE;
    const struct words *compiler = cxx ? &options->cxx_compiler : &options->compiler;
    char path[PATH_MAX];
    struct stat status;
    bool found = find_compiler(compiler->items[0], path, &status);
    if (!found && !is_absence(errno))
        return job->request->fail(job->request, "cannot look for %s: %s", path, strerror(errno));
    if (!found)
        return job->request->fail(
            job->request, "there is no compiler %s; install it, or set %s in [loader source]",
            compiler->items[0], cxx ? "cxx_compiler" : "compiler");
    words_add(&job->command, "%s", path);
    for (size_t i = 1; i < compiler->count; i++)
        words_add(&job->command, "%s", compiler->items[i]);
    add_arguments(job, options, cxx);
    job->folder = working_folder(job->name);
    if (job->command.failed)
        return job->request->fail(job->request, "out of memory");
    if (!job->folder || !make_key(job, &status))
        return job->request->fail(job->request, "cannot prepare the compilation: %m");
    return BERTH_FOUND;
}

static berth_answer build(struct source_options *options, berth_request *request, const char *name,
                          const char *text, size_t size) {
    struct job job = {.request = request, .name = name, .text = text, .text_size = size};
    berth_answer answer = prepare(&job, options);
    bool cached = answer == BERTH_FOUND && options->cache_size && cache_fetch(&job);
    if (answer == BERTH_FOUND && !cached)
        answer = compile(&job);
    if (answer == BERTH_FOUND && job.cacheable)
        cache_store(&job, options);
    inputs_report(&job.inputs, request);
    if (answer == BERTH_FOUND)
        answer = request->offer_bytes(request, name, job.object.data, job.object.size,
                                      cached ? "compiled before" : "compiled");
    words_free(&job.command);
    free(job.folder);
    free(job.key.data);
    free(job.inputs.data);
    free(job.object.data);
    return answer;
}

static berth_answer try_file(void *options, berth_request *request, const char *path) {
    if (language_of(path) == NO_SOURCE && !begins_as_berth_script(path))
        return BERTH_DECLINED;
    request->depend(request, path);
    struct bytes text;
    char real[PATH_MAX];
    if (!realpath(path, real) || !bytes_read(real, &text))
        return errno == ENOENT || errno == ENOTDIR || errno == EISDIR
                   ? BERTH_DECLINED
                   : request->fail(request, "cannot read %s: %m", path);
    berth_answer answer = build(options, request, real, text.data, text.size);
    free(text.data);
    return answer;
}

static berth_answer source_resolve(void *state, berth_request *request) {
    if (request->kind == BERTH_REQUEST_FILE ||
        (request->kind != BERTH_REQUEST_PROGRAM && language_of(request->name) == NO_SOURCE))
        return BERTH_DECLINED;
    return try_each_place(state, request, try_file);
}

static berth_answer source_translate(void *state, berth_request *request, const void *bytes,
                                     size_t size) {
    if (language_of(request->name) == NO_SOURCE)
        return BERTH_DECLINED;
    /* Callers often pass the sizeof of a string literal, which counts its NUL. */
    size -= size && ((const char *)bytes)[size - 1] == '\0';
    return build(state, request, request->name, bytes, size);
}

const berth_loader source_loader = {.size = sizeof(berth_loader),
                                    .open = source_options_read,
                                    .resolve = source_resolve,
                                    .close = source_options_free,
                                    .translate = source_translate};
