/* Takes a .NET program's files by their names, from its folder and from the search path. The
 * runtime's name and version come from a rough scan of its runtimeconfig.json. */
#include "dotnet.h"

#include "app_folder.h"
#include "includes.h"
#include "report.h"
#include "tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_member(const char *object, const char *key, char value[static 128]) {
    const char *at = strstr(object, key);
    return at && sscanf(at + strlen(key), " : \"%127[^\"]", value) == 1;
}

/* A framework is an innermost object that has a name and a version. That rough test is enough,
 * since the names only inform the user. */
static void note_frameworks(struct pack *pack, char *json) {
    for (char *end = NULL; (end = strchr(json, '}')); json = end + 1) {
        char name[128];
        char version[128];
        *end = '\0';
        const char *object = strrchr(json, '{');
        if (!object || !read_member(object, "\"name\"", name) ||
            !read_member(object, "\"version\"", version))
            continue;
        char *framework = must_format("%s %s", name, version);
        if (!pack->runtime || !strstr(pack->runtime, framework)) {
            char *all = must_format("%s%s%s", pack->runtime ? pack->runtime : "",
                                    pack->runtime ? " and " : "", framework);
            free(pack->runtime);
            pack->runtime = all;
        }
        free(framework);
    }
}

static void take_searched(const berth_setting *setting, void *pack) {
    if (strcmp(setting->section, "search") != 0 || strcmp(setting->key, "path") != 0 ||
        access(setting->value, F_OK) != 0)
        return;
    take_matching(pack, setting->value, "*.dll");
    take_matching(pack, setting->value, "*/*.resources.dll");
}

/* .NET asks for dependencies only as it runs. So everything beside the program that it would look
 * at is taken. */
void take_dotnet_program(struct pack *pack, const char *path) {
    static const char patterns[][24] = {"*.dll", "*.so", "*/*.resources.dll", "runtimes/linux*",
                                        "runtimes/unix"};
    char *real = real_path(path);
    char *folder = folder_of_path(real);
    char *stem = must(strndup(real, (size_t)(strrchr(real, '.') - real)));
    char *settings = must_format("%s.runtimeconfig.json", stem);
    char *dependencies = must_format("%s.deps.json", basename(stem));
    struct buffer json = read_whole(settings);
    note_frameworks(pack, json.bytes);
    if (!pack->runtime)
        give_up(EXIT_CANNOT_RUN, "%s names no framework", short_path(settings));
    tree_take_file(pack, settings);
    take_matching(pack, folder, dependencies);
    for (size_t i = 0; i < COUNT(patterns); i++)
        take_matching(pack, folder, patterns[i]);
    berth_runtime_settings(pack->app->runtime, take_searched, pack);
    free(json.bytes);
    free(dependencies);
    free(settings);
    free(stem);
    free(folder);
    free(real);
}
