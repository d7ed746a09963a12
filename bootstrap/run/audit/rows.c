/* The audit module's stand-ins for libc's string and memory functions, and its reader of rows. */
#include "base/macros.h"
#include "machine.h"
#include "parts.h"

#include <sys/mman.h>
#include <sys/syscall.h>

const char *after(const char *text, const char *prefix, size_t length) {
    for (; length; length--)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

struct piece whole(const char *text) {
    struct piece piece = {text, 0};
    while (text[piece.length])
        piece.length++;
    return piece;
}

bool is_same(const char *one, const char *other) {
    return after(one, other, whole(other).length + 1) != NULL;
}

size_t read_number(const char **text) {
    size_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (size_t)(**text - '0');
    return number;
}

/* The length is not trusted, since other code may have cut the row short. A piece ends at a NUL. */
struct piece next_piece(const char **row) {
    size_t length = read_number(row);
    struct piece piece = {*row + (**row != '\0'), 0};
    while (piece.length < length && piece.bytes[piece.length])
        piece.length++;
    *row = piece.bytes + piece.length;
    return piece;
}

static char *append(char *at, const char *end, struct piece piece) {
    for (size_t i = 0; i < piece.length && at < end; i++)
        *at++ = piece.bytes[i];
    *at = '\0';
    return at;
}

LARGE char scratch[LONGEST_PATH];

char *compose(struct piece piece, const char *const *more) {
    char *at = append(scratch, scratch + sizeof scratch - 1, piece);
    for (; more && *more; more++)
        at = append(at, scratch + sizeof scratch - 1, whole(*more));
    return scratch;
}

char **words_of(const char *row, size_t spare, size_t *count) {
    size_t length = whole(row).length;
    size_t table = (length + spare + 1) * sizeof(char *);
    long memory =
        system_call_with(SYS_mmap, (uintptr_t[6]){0, table + 2 * length + 1, PROT_READ | PROT_WRITE,
                                                  MAP_PRIVATE | MAP_ANONYMOUS, UINTPTR_MAX, 0});
    if (memory < 0)
        return NULL;
    char **words = (char **)memory;
    char *at = (char *)memory + table;
    for (*count = 0; *row; ++*count)
        at = append(words[*count] = at, at + length, next_piece(&row)) + 1;
    return words;
}
