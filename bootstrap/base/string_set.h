/* A set of strings, which it neither copies nor frees. A zeroed set is empty. */
#ifndef BERTH_BASE_STRING_SET_H
#define BERTH_BASE_STRING_SET_H

#include <stdbool.h>

struct string_set {
    void *tree;
};

/* Gives the equal string that was there, or else `string`; NULL if memory ran out. */
const char *string_set_add(struct string_set *set, const char *string);
bool string_set_has(const struct string_set *set, const char *string);
void string_set_free(struct string_set *set);

#endif
