/* Finding a .NET installation and its newest hostfxr. The build's script find-sdk looks in the same
 * order. */
#include "dotnet.h"
#include "target.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A release is newer than its previews, which add "-preview.1" and the like. */
static bool is_newer(const char *version, const char *other) {
    size_t length = strcspn(version, "-");
    if (length == strcspn(other, "-") && strncmp(version, other, length) == 0 &&
        !version[length] != !other[length])
        return !version[length];
    return strverscmp(version, other) > 0;
}

static bool try_root(const char *root, struct installation *out) {
    char path[PATH_MAX];
    char newest[NAME_MAX + 1] = "";
    if (!realpath(root, out->root) ||
        snprintf(path, sizeof path, "%s/host/fxr", out->root) >= PATH_MAX)
        return false;
    DIR *versions = opendir(path);
    if (!versions)
        return false;
    for (const struct dirent *entry; (entry = readdir(versions));)
        if (is_newer(entry->d_name, newest) &&
            snprintf(path, sizeof path, "%s/host/fxr/%s/libhostfxr.so", out->root, entry->d_name) <
                PATH_MAX &&
            access(path, F_OK) == 0) {
            snprintf(newest, sizeof newest, "%s", entry->d_name);
            memcpy(out->hostfxr, path, sizeof path);
        }
    closedir(versions);
    return *newest;
}

/* Tries an installation that the user has named. If that fails no other is tried, so the message
 * names the setting. */
static bool try_named(const char *setting, const char *root, struct installation *out) {
    snprintf(out->problem, sizeof out->problem,
             "no .NET runtime: %s is %s, which has no host/fxr/*/libhostfxr.so", setting, root);
    return try_root(root, out);
}

/* Tries the real folder of the first `dotnet` in PATH. */
static bool try_command(struct installation *out) {
    char path[PATH_MAX];
    char real[PATH_MAX];
    const char *list = secure_getenv("PATH");
    while (list && *(list += strspn(list, ":"))) {
        int length = (int)strcspn(list, ":");
        if (list[0] == '/' && snprintf(path, sizeof path, "%.*s/dotnet", length, list) < PATH_MAX &&
            access(path, X_OK) == 0 && realpath(path, real)) {
            *strrchr(real, '/') = '\0';
            return try_root(real, out);
        }
        list += length;
    }
    return false;
}

/* Tries the folder that the first line of a file names. */
static bool try_record(const char *path, struct installation *out) {
    char root[PATH_MAX] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool has_line = fgets(root, sizeof root, file) != NULL;
    fclose(file);
    root[strcspn(root, "\n")] = '\0';
    return has_line && try_root(root, out);
}

static bool try_system(struct installation *out) {
    static const char *const records[] = {"/etc/dotnet/install_location_" MACHINE_DOTNET_LOWER,
                                          "/etc/dotnet/install_location"};
    static const char *const folders[] = {"/usr/share/dotnet", "/usr/lib/dotnet",
                                          "/usr/lib64/dotnet"};
    for (size_t i = 0; i < COUNT(records); i++)
        if (try_record(records[i], out))
            return true;
    for (size_t i = 0; i < COUNT(folders); i++)
        if (try_root(folders[i], out))
            return true;
    return false;
}

bool installation_find(const char *root, struct installation *out) {
    static const char *const variables[] = {"DOTNET_ROOT_" MACHINE_DOTNET_UPPER, "DOTNET_ROOT"};
    if (root)
        return try_named("its key root", root, out);
    for (size_t i = 0; i < COUNT(variables); i++)
        if ((root = secure_getenv(variables[i])) && *root)
            return try_named(variables[i], root, out);
    snprintf(out->problem, sizeof out->problem,
             "no .NET runtime on PATH, in /etc/dotnet/install_location or in the system's "
             "folders; install one, or set DOTNET_ROOT");
    return try_command(out) || try_system(out);
}
