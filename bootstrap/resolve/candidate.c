/* A library or a program is opened as an object, which checks its ELF, and must then be of the kind
 * that was asked for. A program that is not ELF may be a #! script. A request for a plain file
 * takes any regular file. */
#include "candidate.h"

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "berth_loader.h"
#include "builtin.h"
#include "config.h"
#include "context/context.h"
#include "context/runtime.h"
#include "elf/file.h"
#include "object/cache.h"
#include "object/object.h"
#include "resolution.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel reads this many bytes of a script for its #! line. */
enum {
    SCRIPT_LINE = 256
};

static struct object_policy policy_of(const struct context *context) {
    enum config_snapshot snapshot = context->runtime->config.snapshot;
    return (struct object_policy){
        snapshot == SNAPSHOT_AUTO && context->modules.in_place ? SNAPSHOT_NO : snapshot,
        !(context->runtime->flags & BERTH_RUNTIME_NO_CACHE)};
}

static berth_status reject(struct object_result *result, const char *reason) {
    result->verdict = ELF_FOREIGN;
    snprintf(result->reason, sizeof result->reason, "%s", reason);
    return BERTH_OK;
}

static bool is_rejected(const struct object_result *result) {
    return result->verdict != ELF_USABLE;
}

static berth_status check_permission(const char *path, const char *reason,
                                     struct object_result *result) {
    if (faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0)
        return BERTH_OK;
    return is_failure_to_look(errno) ? fail_system("cannot examine %s", path)
                                     : reject(result, reason);
}

static berth_status check_fitness(const struct object *object, berth_request_kind kind,
                                  struct object_result *result) {
    if (object->elf.executable && kind == BERTH_REQUEST_LIBRARY)
        return reject(result, "an executable, not a library");
    /* glibc would load the filtered libraries by name, outside the context. */
    if (!object->for_process &&
        (elf_has_tag(&object->elf, DT_FILTER) || elf_has_tag(&object->elf, DT_AUXILIARY)))
        return reject(result, "a filter library, which cannot be private");
    if (object->elf.executable && !object->from_bytes)
        return check_permission(object->path, "an executable without permission to execute",
                                result);
    return BERTH_OK;
}

static berth_status accept_object(berth_request_kind kind, struct resolution *out,
                                  struct object_result *result) {
    berth_status status = check_fitness(result->object, kind, result);
    if (!status && !is_rejected(result)) {
        out->object = result->object;
        return BERTH_OK;
    }
    object_loaded(result->object);
    object_release(result->object);
    return status;
}

static berth_status read_head(const char *path, char head[SCRIPT_LINE + 1]) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool read = file >= 0 && TEMP_FAILURE_RETRY(pread(file, head, SCRIPT_LINE, 0)) >= 0;
    berth_status status =
        read || !is_failure_to_look(errno) ? BERTH_OK : fail_system("cannot read %s", path);
    if (file >= 0)
        close(file);
    return status;
}

/* Ends `line` after the #! line, and gives why the script cannot run, or NULL. The kernel cuts a
 * long line short, but refuses the script if that would cut the interpreter's name. */
static const char *flaw_of_script(char *line) {
    const char *interpreter = line + 2 + strspn(line + 2, " \t");
    size_t length = strcspn(line, "\n");
    bool cut = interpreter + strcspn(interpreter, " \t\n") == line + SCRIPT_LINE;
    line[length < SCRIPT_LINE ? length : SCRIPT_LINE - 1] = '\0';
    /* The interpreter is berth itself, so running it would only lead back here. */
    if (is_berth_line(line))
        return "source text, for the source loader";
    if (strchr(line, '\r'))
        return "a script whose #! line ends in CR; save it with LF line endings";
    if (cut)
        return "a script whose #! line is over the limit of 255 bytes";
    return *interpreter ? NULL : "a script whose #! line names no interpreter";
}

static berth_status check_script(const char *path, struct resolution *out,
                                 struct object_result *result) {
    char line[SCRIPT_LINE + 1] = "";
    berth_status status = read_head(path, line);
    if (status || !starts_with(line, "#!"))
        return status;
    const char *flaw = flaw_of_script(line);
    if (flaw)
        return reject(result, flaw);
    result->verdict = ELF_USABLE;
    status = check_permission(path, "a script without permission to execute", result);
    if (status || is_rejected(result))
        return status;
    out->script = strdup(line + 2);
    return out->script && (out->path = strdup(path)) ? BERTH_OK : fail_memory();
}

static berth_status check_file(const char *path, struct resolution *out,
                               struct object_result *result) {
    struct stat status;
    result->absent = stat(path, &status) != 0;
    if (result->absent && is_failure_to_look(errno))
        return fail_system("cannot examine %s", path);
    if (result->absent)
        return reject(result, errno == ENOENT ? "no such file" : strerror(errno));
    if (!S_ISREG(status.st_mode))
        return reject(result, "not a regular file");
    return (out->path = strdup(path)) ? BERTH_OK : fail_memory();
}

static berth_status open_as(bool for_process, const struct context *context, bool is_program,
                            const char *path, struct object_result *result) {
    *result = (struct object_result){0};
    return for_process ? object_read_for_process(path, is_program, result)
                       : object_open(path, policy_of(context), result);
}

static bool is_named_as_library(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, ".so") == 0;
}

/* A file is read in one way for a process, and in another for a context. Only an executable becomes
 * a process, and that is not known until the file has been read. So the name gives a guess, and
 * after a wrong guess the file is read again. */
static berth_status open_object(const struct context *context, berth_request_kind kind,
                                bool for_process, const char *path, struct object_result *result) {
    bool is_program = kind == BERTH_REQUEST_PROGRAM;
    bool guess = for_process && !(is_program && is_named_as_library(path));
    berth_status status = open_as(guess, context, is_program, path, result);
    if (status || !for_process || !is_program || is_rejected(result) ||
        guess == (result->object && result->object->elf.executable))
        return status;
    if (result->object) {
        object_loaded(result->object);
        object_release(result->object);
    }
    return open_as(!guess, context, is_program, path, result);
}

berth_status candidate_check_path(const struct context *context, berth_request_kind kind,
                                  bool for_process, const char *path, struct resolution *out,
                                  struct object_result *result) {
    *result = (struct object_result){0};
    if (kind == BERTH_REQUEST_FILE)
        return check_file(path, out, result);
    berth_status status = open_object(context, kind, for_process, path, result);
    if (status)
        return status;
    if (result->object)
        return accept_object(kind, out, result);
    bool may_be_script = kind == BERTH_REQUEST_PROGRAM && result->verdict == ELF_NOT_ELF;
    return may_be_script ? check_script(path, out, result) : BERTH_OK;
}

berth_status candidate_check_bytes(const struct context *context, berth_request_kind kind,
                                   const char *label, const void *bytes, size_t size,
                                   struct resolution *out, struct object_result *result) {
    *result = (struct object_result){0};
    if (kind == BERTH_REQUEST_FILE) {
        out->size = size;
        return (out->bytes = malloc(size + 1)) && memcpy(out->bytes, bytes, size) ? BERTH_OK
                                                                                  : fail_memory();
    }
    berth_status status = object_from_bytes(label, bytes, size, policy_of(context), result);
    return !status && result->object ? accept_object(kind, out, result) : status;
}
