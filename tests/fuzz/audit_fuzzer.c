/* The audit module's rows: whatever bytes names and paths hold, each name gives its own path. The
 * input is lines of names and paths in turn. */
#include "base/text.h"
#include "fuzz.h"

/* NOLINTBEGIN(bugprone-suspicious-include): the module is not part of the library */
#include "run/audit/asking.c"
#include "run/audit/audit.c"
#include "run/audit/inherited.c"
#include "run/audit/rows.c"
#include "run/audit/services.c"
/* NOLINTEND(bugprone-suspicious-include) */

enum {
    MAX_PIECES = 64,
    LONGEST = 4000
};

static const char *path_of(char *const *pieces, size_t count, const char *name) {
    for (size_t i = 0; i < count; i += 2)
        if (strcmp(pieces[i], name) == 0)
            return pieces[i + 1];
    return name;
}

static char *write_row(char *const *pieces, size_t count) {
    struct text row = {0};
    text_add(&row, AUDIT_LIBRARIES);
    for (size_t i = 0; i < count; i++)
        text_add(&row, "%zu:%s", strlen(pieces[i]), pieces[i]);
    return text_finish(&row);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = as_string(data, size < LONGEST ? size : LONGEST);
    char *pieces[MAX_PIECES];
    size_t count = 0;
    for (char *rest = text; rest && count < MAX_PIECES;)
        pieces[count++] = strsep(&rest, "\n");
    count -= count % 2;
    char *row = write_row(pieces, count);
    char *environment[] = {"A=1",          "LD_AUDIT=", "GLIBC_TUNABLES=", AUDIT_OPTIONS,
                           AUDIT_LAUNCHER, row,         AUDIT_FOLDERS,     NULL};
    take_entries(0, NULL, environment);
    require(environment[0] && !environment[1]);
    for (size_t i = 0; i < count; i++)
        require(strcmp(la_objsearch(pieces[i], NULL, LA_SER_ORIG),
                       path_of(pieces, count, pieces[i])) == 0);
    free(row);
    free(text);
    return 0;
}
