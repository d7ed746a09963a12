/* Computes a place from how many levels above the pack's `top` a path branches off. It also has the
 * other helpers for paths that the parts of a pack share. */
#include "places.h"

#include "app_folder.h"
#include "mirror.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

const char *path_below(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

char *in_real_folder(const char *path) {
    const char *name = basename(path);
    if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
        return realpath(path, NULL);
    char *folder = folder_of_path(path);
    char *real = realpath(folder, NULL);
    char *result = NULL;
    if (real)
        result = must_format("%s/%s", real[1] ? real : "", name);
    free(folder);
    free(real);
    return result;
}

char *place_of(const struct pack *pack, const char *path) {
    if (is_mirrored(pack, path))
        return must_format(MIRROR_PLACE "%s", path[1] ? path : "");
    return place_beside_app(pack, path);
}

char *place_beside_app(const struct pack *pack, const char *path) {
    char *above = must(strdup(pack->top));
    const char *rest = NULL;
    unsigned levels = 0;
    for (; !(rest = path_below(path, above)); levels++)
        *strrchr(above, '/') = '\0';
    const char *slash = *rest ? "/" : "";
    char *place = NULL;
    if (!levels)
        place = must_format("app%s%s", slash, rest);
    else if (!*above)
        place = must_format(MIRROR_PLACE "%s%s", slash, rest);
    else
        place = must_format("near/%u%s%s", levels, slash, rest);
    free(above);
    return place;
}

void raise_top(struct pack *pack, const char *path, bool may_be_slash) {
    char *top = must(strdup(pack->top));
    while (!path_below(path, top)) {
        char *above = folder_of_path(top);
        free(top);
        top = above;
    }
    bool is_raised = top[1] || may_be_slash;
    free(is_raised ? pack->top : top);
    if (is_raised)
        pack->top = top;
}

bool is_in_root(const struct pack *pack, const struct pack_entry *entry) {
    char *root = place_of(pack, pack->root);
    bool is = path_below(entry->place, root) != NULL;
    free(root);
    return is;
}

char *relative_place(const char *from, const char *to) {
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    struct buffer text = {0};
    for (const char *at = from + shared; (at = strchr(at, '/')); at++)
        buffer_add(&text, "../", 3);
    buffer_add(&text, to + shared, strlen(to + shared));
    return text.bytes;
}

char *source_of(const struct pack *pack, const struct pack_entry *entry) {
    if (entry->source)
        return must(strdup(entry->source));
    return must_format("%s/%s", pack->top[1] ? pack->top : "", path_below(entry->place, "app"));
}

char *pattern_in(const char *folder, const char *pattern) {
    struct buffer whole = {0};
    char *real = *pattern == '/' ? NULL : real_path(folder);
    for (; real && !strncmp(pattern, "./", 2); pattern += 2) {
    }
    for (const char *at = real && real[1] ? real : ""; *at; at++) {
        buffer_add(&whole, "\\", strchr("*?[\\", *at) != NULL);
        buffer_add(&whole, at, 1);
    }
    buffer_add(&whole, "/", real != NULL);
    buffer_add(&whole, pattern, strlen(pattern));
    free(real);
    return whole.bytes;
}
