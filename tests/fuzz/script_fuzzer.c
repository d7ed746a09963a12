/* #! lines: a script is refused with a reason, or its words come from its first line. Nothing is
 * run. */
#include "fuzz.h"
#include "resolve/candidate.h"
#include "resolve/script.h"

enum {
    KERNEL_READS = 255
};

/* Between the interpreter's file, which may have come from PATH, and the script's own name. */
static void check_words(const struct list *words, const char *path, const char *text) {
    size_t length = strcspn(text, "\n");
    require(words->count >= 2 && strchr(words->items[0], '/'));
    require(strcmp(words->items[words->count - 1], path) == 0);
    for (size_t i = 1; i + 1 < words->count; i++) {
        const char *word = words->items[i];
        require(*word && !strchr(" \t", word[0]) && !strchr(" \t", word[strlen(word) - 1]));
        require(memmem(text, length < KERNEL_READS ? length : KERNEL_READS, word, strlen(word)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static berth_runtime runtime = {.flags = BERTH_RUNTIME_NO_CACHE};
    static struct context context = {.runtime = &runtime};
    char *text = text_format("#!%.*s", (int)size, (const char *)data);
    const char *path = as_file(text, strlen(text));
    struct resolution found = {0};
    struct object_result result;
    require(!candidate_check_path(&context, BERTH_REQUEST_PROGRAM, false, path, &found, &result));
    if (found.script) {
        struct list prefix = {0};
        require(script_add_words(&context, &prefix, path, path, &found) == BERTH_OK);
        check_words(&prefix, path, text);
        list_free_with_items(&prefix);
    } else {
        require(strstr(result.reason, "#! line") || strstr(text, "berth"));
    }
    resolution_free(&found);
    free(text);
    return 0;
}
