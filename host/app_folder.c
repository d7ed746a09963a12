/* Implements the table of targets in docs/command.md. For a file, it looks for a berth.ini beside
 * the file, beside the real file if it is a link, and above a bin/ that holds either. */
#include "app_folder.h"

#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *folder_of_path(const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return must(strdup("."));
    return must_format("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

bool has_settings(const char *folder) {
    char *file = must_format("%s/berth.ini", folder);
    bool exists = access(file, F_OK) == 0;
    free(file);
    return exists;
}

/* The file's own folder, unless the file is a link and only its real file has settings beside
 * it. */
static char *app_folder_of(const char *file, const char *real) {
    char *folder = folder_of_path(file);
    char *other = real && !has_settings(folder) ? folder_of_path(real) : NULL;
    bool follows = other && has_settings(other);
    free(follows ? folder : other);
    return follows ? other : folder;
}

static bool is_world_writable(const char *folder) {
    struct stat status;
    return stat(folder, &status) != 0 || (status.st_mode & S_IWOTH);
}

bool has_trusted_settings(const char *folder) {
    return has_settings(folder) && !is_world_writable(folder);
}

/* If `folder` is a bin/ whose parent has settings, returns the parent; otherwise NULL. Neither may
 * be world-writable. */
static char *folder_above_bin(const char *folder) {
    /* Most parents have no settings, so looking there first saves a realpath. */
    char *parent = must_format("%s/..", folder);
    char *real = has_settings(parent) ? realpath(folder, NULL) : NULL;
    free(parent);
    char *above = real && strcmp(basename(real), "bin") == 0 ? folder_of_path(real) : NULL;
    free(real);
    if (above && has_trusted_settings(above) && !is_world_writable(folder))
        return above;
    free(above);
    return NULL;
}

/* `real` is the file's real path if it is a link, or NULL. If the app folder is the one above a
 * bin/, that bin/ becomes `program_folder`, so that it is still searched. */
static void choose_folder_of(struct app *app, const char *file, const char *real) {
    app->folder = app_folder_of(file, real);
    if (app->options->config || has_settings(app->folder))
        return;
    char *above = folder_above_bin(app->folder);
    char *real_folder = real ? folder_of_path(real) : NULL;
    if (above) {
        app->program_folder = app->folder;
        app->folder = above;
    } else if (real_folder && (above = folder_above_bin(real_folder))) {
        free(app->folder);
        app->program_folder = must(strdup(real_folder));
        app->folder = above;
    }
    free(real_folder);
}

uint32_t app_choose_folder(struct app *app) {
    struct stat status = {0};
    const char *target = app->options->operands[0];
    app->rest = app->options->operands + (target != NULL);
    bool is_path = target && (strchr(target, '/') || !strcmp(target, ".") || !strcmp(target, ".."));
    bool is_link = is_path && lstat(target, &status) == 0 && S_ISLNK(status.st_mode);
    if (is_link)
        stat(target, &status);
    app->names_folder = S_ISDIR(status.st_mode);
    app->target = app->names_folder ? NULL : target;
    if (app->names_folder) {
        size_t length = strlen(target);
        app->folder = must(strndup(target, length - (length > 1 && target[length - 1] == '/')));
        return 0;
    }
    if (is_path && strchr(target, '/')) {
        char *real = is_link ? realpath(target, NULL) : NULL;
        choose_folder_of(app, target, real);
        free(real);
        return BERTH_RUNTIME_DISTRUST_WRITABLE;
    }
    app->folder = must(strdup("."));
    return BERTH_RUNTIME_DISTRUST_WRITABLE | BERTH_RUNTIME_DISTRUST_FOREIGN;
}
