/* libtokens.so. It finds each word in place, and turns its ASCII letters to lower case. */
#include "tokens.h"

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>

/* The bytes of UTF-8 characters count as letters, but for the range that has the punctuation. */
static size_t letter_length(const char *at) {
    bool is_punctuation = at[0] == '\xE2' && at[1] && at[2];
    if (is_punctuation || (unsigned char)*at < 0xC0)
        return isalpha((unsigned char)*at) != 0;
    size_t length = 1;
    while ((at[length] & 0xC0) == 0x80)
        length++;
    return length;
}

const char *tokens_next(char **text) {
    char *word = *text;
    while (*word && !letter_length(word))
        word++;
    char *end = word;
    for (size_t length; (length = letter_length(end)); end += length)
        *end = (char)tolower((unsigned char)*end);
    *text = *end ? end + 1 : end;
    *end = '\0';
    return *word ? word : NULL;
}
