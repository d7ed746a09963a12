/* A string set is one of libc's tsearch trees, ordered by strcmp. */
#include "string_set.h"

#include <search.h>
#include <stdbool.h>
#include <string.h>

static int compare_strings(const void *a, const void *b) {
    return strcmp(a, b);
}

const char *string_set_add(struct string_set *set, const char *string) {
    const char **found = tsearch(string, &set->tree, compare_strings);
    return found ? *found : NULL;
}

bool string_set_has(const struct string_set *set, const char *string) {
    return tfind(string, &set->tree, compare_strings) != NULL;
}

static void keep_string(void *string) {
    (void)string;
}

void string_set_free(struct string_set *set) {
    tdestroy(set->tree, keep_string);
    set->tree = NULL;
}
