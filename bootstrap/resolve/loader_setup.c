/* Implements berth_setup, through which a loader's `open` reads its keys. It notes each key that is
 * asked for, so that any other key in the section can be refused as unknown. */
#include "loader_setup.h"

#include "base/error.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/text.h"
#include "berth_loader.h"
#include "config.h"
#include "context/frame.h"
#include "loader.h"

#include <stdlib.h>
#include <string.h>

struct setup {
    berth_setup public;
    struct loader *loader;
    const struct config *config;
    const char *section;
    struct list asked; /* the keys that the loader has read; ends with NULL once it is done */
    berth_answer answer;
    berth_status status; /* of a failure of berth's own */
    char *reason;
};

static const char *keep(struct setup *setup, char *string) {
    if (list_push_owned(&setup->loader->strings, string))
        return string;
    setup->status = fail_memory();
    return NULL;
}

static bool was_asked(const struct setup *setup, const char *key) {
    for (size_t i = 0; i < setup->asked.count; i++)
        if (setup->asked.items[i] && config_same_word(setup->asked.items[i], key))
            return true;
    return false;
}

static const struct setting *read_key(struct setup *setup, const char *key, size_t index) {
    if (!key || !*key)
        return NULL;
    if (!was_asked(setup, key) && !list_push_owned(&setup->asked, strdup(key)))
        setup->status = fail_memory();
    return config_find(setup->config, setup->section, key, index);
}

static const char *value_of(berth_setup *public, const char *key, size_t index) {
    const struct setting *setting = read_key((struct setup *)public, key, index);
    return setting ? keep((struct setup *)public, strdup(setting->value)) : NULL;
}

static const char *path_of(berth_setup *public, const char *key, size_t index) {
    const struct setting *setting = read_key((struct setup *)public, key, index);
    return setting ? keep((struct setup *)public, config_setting_path(setting)) : NULL;
}

static berth_status refuse(const struct setup *setup, const struct setting *setting,
                           const char *cause) {
    if (!setting->line)
        return fail(BERTH_BAD_CONFIG, "loader %s: %s", setup->loader->name, cause);
    return fail(BERTH_BAD_CONFIG, "%s:%u: loader %s: %s", setting->origin, setting->line,
                setup->loader->name, cause);
}

static const char *word_of(berth_setup *public, const char *key, size_t index) {
    struct setup *setup = (struct setup *)public;
    const struct setting *setting = NULL;
    const char *word = NULL;
    for (size_t n = 0; !word && !setup->status && (setting = read_key(setup, key, n)); n++) {
        char *error = NULL;
        char **words = config_split(setting->line ? setup->config : NULL, setting->raw, &error);
        if (!words)
            setup->status = error ? refuse(setup, setting, error) : fail_memory();
        for (size_t i = 0; words && words[i] && !word; i++)
            word = index-- == 0 ? keep(setup, strdup(words[i])) : NULL;
        free(words);
        free(error);
    }
    return word;
}

static berth_answer PRINTF(2, 3) fail_setup(berth_setup *public, const char *format, ...) {
    struct setup *setup = (struct setup *)public;
    va_list arguments;
    va_start(arguments, format);
    text_replace(&setup->reason, format, arguments);
    va_end(arguments);
    return BERTH_FAILED;
}

static void call_open(void *argument) {
    struct setup *setup = argument;
    setup->answer = setup->loader->functions.open(&setup->public, &setup->loader->state);
}

static berth_status refuse_unknown(const struct setup *setup, const struct setting *setting) {
    const char *nearest = config_nearest(setting->key, (const char *const *)setup->asked.items);
    if (nearest)
        error_set("unknown key '%s'; did you mean '%s'?", setting->key, nearest);
    else
        error_set("unknown key '%s'", setting->key);
    return refuse(setup, setting, berth_error());
}

static const struct setting *first_unread(const struct setup *setup) {
    for (size_t i = 0; i < setup->config->count; i++) {
        const struct setting *setting = setup->config->settings[i];
        if (strcmp(setting->section, setup->section) == 0 && *setting->key &&
            strcmp(setting->key, "module") != 0 && !was_asked(setup, setting->key))
            return setting;
    }
    return NULL;
}

/* Refuses a key that the loader has not read. A loader that fails may have stopped before it read
 * them all, so then an unread key is blamed only if it looks like a misspelling. */
static berth_status conclude(struct setup *setup) {
    if (!list_push(&setup->asked, NULL))
        return fail_memory();
    const struct setting *unread = first_unread(setup);
    if (unread && (setup->answer == BERTH_FOUND ||
                   config_nearest(unread->key, (const char *const *)setup->asked.items)))
        return refuse_unknown(setup, unread);
    if (setup->answer == BERTH_FOUND)
        return BERTH_OK;
    return fail(BERTH_BAD_CONFIG, "%sloader %s cannot open: %s", setup->loader->origin,
                setup->loader->name, setup->reason ? setup->reason : "it gave no reason");
}

berth_status loader_set_up(struct loader *loader, const struct config *config,
                           const char *section) {
    const struct setting *heading = config_find(config, section, "", 0);
    struct setup setup = {{sizeof(berth_setup), loader->name, heading ? heading->folder : NULL,
                           value_of, path_of, word_of, fail_setup},
                          loader,
                          config,
                          section,
                          .answer = BERTH_FOUND};
    if (loader->functions.open && !guarded(loader->owner, call_open, &setup))
        setup.answer = fail_setup(&setup.public, "it called exit(%d)", last_ending().code);
    loader->opened = setup.answer == BERTH_FOUND;
    berth_status status = setup.status ? setup.status : conclude(&setup);
    list_free_with_items(&setup.asked);
    free(setup.reason);
    return status;
}
