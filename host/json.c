/* Escapes text for JSON. A file name may be any bytes but JSON must be UTF-8, so the text is
 * decoded in the locale C.UTF-8, and each invalid byte becomes U+FFFD. */
#include "json.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

enum {
    LAST_CHARACTER = 0x10ffff
};

static void print_characters(const char *text) {
    for (size_t left = strlen(text), length = 0; left; text += length, left -= length) {
        wchar_t character = 0;
        length = mbrtowc(&character, text, left, &(mbstate_t){0});
        if (length > left || character > LAST_CHARACTER) {
            fputs("\\ufffd", stdout);
            length = 1;
        } else if (character == '"' || character == '\\') {
            printf("\\%c", (char)character);
        } else if (character < ' ') {
            printf("\\u%04x", (unsigned)character);
        } else {
            fwrite(text, 1, length, stdout);
        }
    }
}

void json_string(const char *text) {
    static locale_t utf8;
    if (!text) {
        fputs("null", stdout);
        return;
    }
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    putchar('"');
    print_characters(text);
    putchar('"');
    uselocale(before);
}
