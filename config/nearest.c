/* "Did you mean": the known word nearest to a mistyped one. */
#include "config.h"

#include <string.h>
#include <strings.h>

enum {
    LONGEST = 63
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Levenshtein distance, ignoring case. */
static size_t distance(const char *a, const char *b) {
    size_t length = strnlen(b, LONGEST);
    size_t row[LONGEST + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (strncasecmp(a, b + j - 1, 1) != 0);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

/* A candidate must be at most two edits away. Failing that, the first one is taken that contains
 * the word or is contained in it. */
const char *config_nearest(const char *word, const char *const *candidates) {
    const char *nearest = NULL;
    size_t best = 3;
    for (; *candidates; candidates++) {
        size_t apart = distance(word, *candidates);
        bool part = strlen(word) > 2 && strlen(*candidates) > 2 &&
                    (strcasestr(*candidates, word) || strcasestr(word, *candidates));
        if (apart < best || (part && !nearest)) {
            nearest = *candidates;
            best = smaller(apart, best);
        }
    }
    return nearest;
}
