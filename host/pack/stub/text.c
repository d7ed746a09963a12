/* The stub's helpers for allocating, joining strings and printing messages. Each string is a new
 * block, and none is ever freed. */
#include "pack/archive.h"
#include "stub.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126
};

void *allocate(size_t size) {
    static const char complaint[] = "berth: the pack's paths or its arguments are too long\n";
    void *block = malloc(size);
    if (block)
        return block;
    write_all(STDERR_FILENO, complaint, sizeof complaint - 1);
    _exit(EXIT_CANNOT_RUN);
}

char *join(const char *const *parts) {
    size_t length = 0;
    for (size_t i = 0; parts[i]; i++)
        length += strlen(parts[i]);
    char *text = allocate(length + 1);
    for (char *at = text; *parts; parts++)
        for (const char *from = *parts; *from;)
            *at++ = *from++;
    return text;
}

char *digits_of(uint64_t number, unsigned base, size_t least) {
    enum {
        ROOM = 32
    };
    char *end = (char *)allocate(ROOM) + ROOM - 1;
    char *at = end;
    for (*end = '\0'; number || at + least > end; number /= base)
        *--at = "0123456789abcdef"[number % base];
    return at;
}

const char *after(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

void warn(const char *text) {
    text = JOIN("berth: ", text, "\n");
    write_all(STDERR_FILENO, text, strlen(text));
}

void give_up(const char *text) {
    warn(text);
    _exit(EXIT_CANNOT_RUN);
}
