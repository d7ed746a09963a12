/* berth finds a module's dependencies itself, so it repeats ld.so's rules for RPATH, RUNPATH and
 * their $ tokens here. */
#include "origin.h"

#include "base/list.h"
#include "base/text.h"
#include "berth_loader.h"
#include "context/context.h"
#include "image/module.h"
#include "object/object.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/* The length of $NAME or ${NAME} at `text`, or 0. */
static size_t token_length(const char *text, const char *name) {
    size_t length = strlen(name);
    if (text[0] != '$')
        return 0;
    if (text[1] == '{')
        return starts_with(text + 2, name) && text[2 + length] == '}' ? length + 3 : 0;
    if (!starts_with(text + 1, name))
        return 0;
    return isalnum((unsigned char)text[1 + length]) || text[1 + length] == '_' ? 0 : length + 1;
}

static void add_origin(struct text *out, const char *path) {
    const char *slash = strrchr(path, '/');
    if (slash)
        text_add(out, "%.*s", (int)(slash - path), path);
    else
        text_add(out, "/nonexistent"); /* bytes without a folder have nothing beside them */
}

char *expand_for(const char *file, const char *text, size_t length) {
    struct text out = {0};
    for (size_t at = 0, step = 0; at < length; at += step) {
        if ((step = token_length(text + at, "ORIGIN"))) {
            add_origin(&out, file);
        } else if ((step = token_length(text + at, "LIB"))) {
            text_add(&out, "%s", BERTH_SYSTEM_LIB);
        } else if ((step = token_length(text + at, "PLATFORM"))) {
            text_add(&out, "%s", (const char *)getauxval(AT_PLATFORM));
        } else {
            step = 1 + strcspn(text + at + 1, "$");
            step = step < length - at ? step : length - at;
            text_add(&out, "%.*s", (int)step, text + at);
        }
    }
    return text_finish(&out);
}

char *expand_origin(const struct module *module, const char *text, size_t length) {
    return expand_for(module_path(module), text, length);
}

/* An empty entry is skipped. ld.so takes it for the current folder, which is never what was
 * meant. */
static bool add_folders_for(struct list *out, struct context *context, const char *file,
                            const char *list) {
    while (list && *(list += strspn(list, ":"))) {
        size_t length = strcspn(list, ":");
        char *folder = expand_for(file, list, length);
        bool added = folder && list_push_owned(out, context_absolute_path(context, folder));
        free(folder);
        if (!added)
            return false;
        list += length;
    }
    return true;
}

/* $ORIGIN is the real file's folder. For a library that is a symlink ld.so takes the link's folder,
 * so that comes second. */
static bool add_folders(struct list *out, const struct module *module, const char *list) {
    const struct object *object = module->object;
    struct stat status;
    bool is_link = list && strstr(list, "ORIGIN") && !object->elf.executable &&
                   strcmp(object->path, object->real_path) != 0 &&
                   (lstat(object->path, &status) != 0 || S_ISLNK(status.st_mode));
    return add_folders_for(out, module->context, object->real_path, list) &&
           (!is_link || add_folders_for(out, module->context, object->path, list));
}

/* RUNPATH serves a module's own dependencies only, and turns RPATH off. RPATH is inherited. */
bool list_linked_folders(const struct module *requester, berth_folders which, struct list *out) {
    if (!requester || !requester->object)
        return true;
    if (which == BERTH_FOLDERS_RUNPATH)
        return add_folders(out, requester, module_elf(requester)->runpath);
    if (module_elf(requester)->runpath)
        return true;
    for (const struct module *each = requester; each && each->object; each = each->requester)
        if (!module_elf(each)->runpath && !add_folders(out, each, module_elf(each)->rpath))
            return false;
    return true;
}
