/* RUNPATH and $ORIGIN: each entry gives one tidy, absolute folder, and what is no token stays. */
#include "fuzz.h"
#include "resolve/origin.h"

/* What looks like a token or a separator in the module's own path is text. */
#define ORIGIN "/a:b/$LIB"

static size_t count_entries(const char *list) {
    size_t count = 0;
    for (const char *at = list; *at; at++)
        count += *at != ':' && (at == list || at[-1] == ':');
    return count;
}

static void check_folders(const struct module *module, const char *list) {
    struct list folders = {0};
    require(list_linked_folders(module, BERTH_FOLDERS_RUNPATH, &folders));
    require(folders.count == count_entries(list));
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        require(folder[0] == '/' && !strstr(folder, "//") && !strstr(folder, "/./"));
    }
    list_free_with_items(&folders);
}

static void check_expansion(const struct module *module, const char *text) {
    char *longer = text_format("${ORIGIN}%s/$ORIGIN", text);
    char *alone = expand_origin(module, text, strlen(text));
    char *within = expand_origin(module, longer, strlen(longer));
    char *expected = text_format(ORIGIN "%s/" ORIGIN, alone);
    require(strcmp(within, expected) == 0);
    if (!strstr(text, "ORIGIN") && !strstr(text, "LIB") && !strstr(text, "PLATFORM"))
        require(strcmp(alone, text) == 0);
    free(longer);
    free(alone);
    free(within);
    free(expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = as_string(data, size);
    struct object object = {
        .path = ORIGIN "/module.so", .real_path = ORIGIN "/module.so", .elf.runpath = text};
    struct module module = {.object = &object};
    check_folders(&module, text);
    check_expansion(&module, text);
    free(text);
    return 0;
}
