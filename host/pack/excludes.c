/* Matches the exclude patterns with fnmatch, and remembers which have ever matched. A pattern that
 * is a path is kept both as written and with the links in its folders followed. */
#include "excludes.h"

#include "places.h"
#include "report.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct exclude {
    struct exclude *next;
    char *typed;
    char *origin;
    struct strings patterns;
    bool has_matched;
};

/* The pattern is matched against real paths, so its folders up to the first wildcard are made real
 * too. */
static char *real_pattern_in(const char *folder, const char *pattern) {
    const char *slash = memrchr(pattern, '/', strcspn(pattern, "*?[\\"));
    const char *rest = slash ? slash + 1 : pattern;
    char *fixed =
        must_format("%s/%.*s", *pattern == '/' ? "" : folder, (int)(rest - pattern), pattern);
    char *whole = access(fixed, F_OK) == 0 ? pattern_in(fixed, rest) : pattern_in(folder, pattern);
    free(fixed);
    return whole;
}

void excludes_add(struct pack *pack, const char *const *folders, const char *typed,
                  const char *origin) {
    struct exclude *exclude = must(malloc(sizeof *exclude));
    *exclude = (struct exclude){pack->excludes, must(strdup(typed)), must(strdup(origin))};
    pack->excludes = exclude;
    char *pattern = must(strndup(typed, strlen(typed) - has_suffix(typed, "/")));
    if (!strchr(pattern, '/')) {
        strings_add(&exclude->patterns, pattern);
        return;
    }
    for (; *folders; folders++) {
        strings_add(&exclude->patterns, pattern_in(*folders, pattern));
        strings_add(&exclude->patterns, real_pattern_in(*folders, pattern));
    }
    free(pattern);
}

static bool matches(const char *pattern, const char *name, const char *path) {
    if (strchr(pattern, '/'))
        return path && fnmatch(pattern, path, 0) == 0;
    return fnmatch(pattern, name, 0) == 0;
}

bool is_excluded(const struct pack *pack, const char *name, const char *path) {
    bool is = false;
    for (struct exclude *each = pack->excludes; each; each = each->next)
        for (size_t i = 0; i < each->patterns.count; i++)
            if (matches(each->patterns.items[i], name, path))
                is = each->has_matched = true;
    return is;
}

/* Whether it looks like several patterns in one, a variable or a Windows path. A name may well have
 * a blank, but hardly one before a dot or a wildcard. */
static bool looks_like_a_slip(const char *typed) {
    for (const char *at = typed; *at; at++)
        if (strchr(",;$", *at) || (*at == ':' && !strstr(typed, "[:")) ||
            (*at == '\\' && !strchr("*?[\\", at[1])) ||
            (*at == ' ' && at[1] && strchr(".*", at[1])))
            return true;
    return false;
}

void excludes_check(const struct pack *pack) {
    for (const struct exclude *each = pack->excludes; each; each = each->next)
        if (!each->has_matched && looks_like_a_slip(each->typed))
            give_up(
                EXIT_BERTH,
                "%s: '%s' excludes nothing; give one pattern at a time, with / between folders and "
                "${NAME} for a variable",
                each->origin, each->typed);
}
