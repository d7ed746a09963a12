/* The helpers of pack.h: growing buffers and lists, reading a file, and giving up. None of them
 * returns a failure; each ends the command. */
#include "pack.h"

#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void give_up(int status, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    say("%s", vasprintf(&text, format, arguments) < 0 ? "out of memory" : text);
    va_end(arguments);
    exit(status);
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size) {
    buffer->bytes = must(realloc(buffer->bytes, buffer->size + size + 1));
    if (size)
        memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->bytes[buffer->size += size] = '\0';
}

void buffer_add_word(struct buffer *buffer, enum tag tag, const char *text) {
    buffer_add(buffer, &(char){(char)tag}, 1);
    buffer_add(buffer, text, strlen(text) + 1);
}

void strings_add(struct strings *strings, char *string) {
    strings->items = must(reallocarray(strings->items, strings->count + 1, sizeof string));
    strings->items[strings->count++] = must(string);
}

struct buffer read_whole(const char *path) {
    struct buffer whole = {0};
    char piece[1 << 16];
    FILE *file = fopen(path, "re");
    while (file && !feof(file) && !ferror(file))
        buffer_add(&whole, piece, fread(piece, 1, sizeof piece, file));
    if (!file || ferror(file))
        give_up(EXIT_BERTH, "cannot read %s: %m", path);
    fclose(file);
    return whole;
}

char *real_path(const char *path) {
    char *real = realpath(path, NULL);
    if (!real)
        give_up(EXIT_NOT_FOUND, "cannot find %s: %m", path);
    return real;
}

bool has_suffix(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool buffer_has_word(const struct buffer *buffer, enum tag tag, const char *text) {
    for (size_t at = 0; at < buffer->size; at += strlen(buffer->bytes + at) + 1)
        if (buffer->bytes[at] == (char)tag && strcmp(buffer->bytes + at + 1, text) == 0)
            return true;
    return false;
}
