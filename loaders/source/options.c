/* Reads the keys of [loader source] into a struct source_options, when the loader opens. */
#include "source.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_CACHE_SIZE = 64 << 20
};

static bool is_folder_option(const char *word) {
    return strncmp(word, "-I", 2) == 0 || strncmp(word, "-L", 2) == 0;
}

/* Without memory it gives NULL, and the words are marked as failed. */
static char *join(struct words *words, const char *first, const char *between, const char *last) {
    char *text = NULL;
    if (asprintf(&text, "%s%s%s", first, between, last) >= 0)
        return text;
    words->failed = true;
    return NULL;
}

/* The compiler runs in the source's folder, but paths in an ini file are relative to that file. */
static void add_with_full_path(struct words *words, const char *folder, const char *word) {
    char *path = NULL;
    const char *option = word[0] == '@' ? "@" : "";
    if (is_folder_option(word))
        option = word[1] == 'I' ? "-I" : "-L";
    const char *name = word + strlen(option);
    if (folder && *name && *name != '/' && *name != '-')
        path = join(words, folder, "/", name);
    words_add(words, "%s%s", option, path && (*option || access(path, F_OK) == 0) ? path : name);
    free(path);
}

/* Whether the word is an option such as -I, with its value in the next word. The two are joined, so
 * that the value is not taken for a file, and so that an option is always one word. */
static bool takes_next_word(const char *word) {
    return word[0] == '-' && word[1] && strchr("ILDUl", word[1]) && !word[2];
}

static void read_flags(berth_setup *setup, const char *key, struct words *words) {
    const char *word = NULL;
    for (size_t i = 0; (word = setup->word(setup, key, i)); i++) {
        const char *next = takes_next_word(word) ? setup->word(setup, key, ++i) : NULL;
        char *joined = next ? join(words, word, "", next) : NULL;
        add_with_full_path(words, setup->folder, joined ? joined : word);
        free(joined);
    }
}

static void read_compiler(berth_setup *setup, const char *key, const char *usual,
                          struct words *words) {
    const char *word = setup->word(setup, key, 0);
    if (word && strchr(word, '/') && word[0] != '/' && setup->folder)
        words_add(words, "%s/%s", setup->folder, word);
    else
        words_add(words, "%s", word ? word : usual);
    for (size_t i = 1; (word = setup->word(setup, key, i)); i++)
        words_add(words, "%s", word);
}

/* Such as 500M, 64 MB or 1.5G. The fraction is read here, since strtod follows the locale. */
static bool parse_size(const char *text, uint64_t *size) {
    static const char units[] = "KMG";
    char *end = NULL;
    double number = (double)strtoull(text, &end, 10);
    double place = 1;
    for (end += *end == '.'; isdigit((unsigned char)*end); end++)
        number += (*end - '0') * (place /= 10);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    const char *rest = unit ? end + 1 : end;
    if (!isdigit((unsigned char)*text) || number > UINT32_MAX ||
        (*rest && strcmp(rest, "B") != 0 && strcmp(rest, "b") != 0 && strcmp(rest, "iB") != 0))
        return false;
    *size = (uint64_t)(unit ? number * (double)(1U << 10 * (unit - units + 1)) : number);
    return true;
}

static berth_answer read_all(berth_setup *setup, struct source_options *options) {
    read_compiler(setup, "compiler", "cc", &options->compiler);
    read_compiler(setup, "cxx_compiler", "c++", &options->cxx_compiler);
    read_flags(setup, "flags", &options->flags);
    read_flags(setup, "libraries", &options->libraries);
    const char *size = setup->value(setup, "cache_size", 0);
    options->cache_size = DEFAULT_CACHE_SIZE;
    if (size && !parse_size(size, &options->cache_size))
        return setup->fail(setup, "cache_size is a number with K, M or G, or 0; not '%s'", size);
    if (options->compiler.failed || options->cxx_compiler.failed || options->flags.failed ||
        options->libraries.failed)
        return setup->fail(setup, "out of memory");
    return BERTH_FOUND;
}

berth_answer source_options_read(berth_setup *setup, void **state) {
    if (!(*state = calloc(1, sizeof(struct source_options))))
        return setup->fail(setup, "out of memory");
    berth_answer answer = read_all(setup, *state);
    if (answer != BERTH_FOUND)
        source_options_free(*state);
    return answer;
}

void source_options_free(void *state) {
    struct source_options *options = state;
    words_free(&options->compiler);
    words_free(&options->cxx_compiler);
    words_free(&options->flags);
    words_free(&options->libraries);
    free(options);
}
