/* Seeded properties of berth.ini and of commands: what is written is what is read. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROUNDS = 500,
    KEYS = 5,
    LONGEST = 600
};

static unsigned seed;

static size_t below(size_t limit) {
    return (size_t)rand_r(&seed) % limit;
}

#define PICK(...)                                                                                  \
    ((const char *[]){__VA_ARGS__})[below(sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))]

/* With all that means something to an ini file or a shell, but the double quote. */
static void random_text(char *out) {
    *out = '\0';
    for (size_t left = below(below(4) ? 8 : LONGEST / 3); left; left--)
        out = stpcpy(
            out, PICK("a", "Z", " ", " ;", " #", "=", ":", "[", "]", "'", "\\", "$a", "é", "\t"));
}

static void write_setting(FILE *file, int number, const char *value, const char *newline) {
    fprintf(file, "%s%s%d%s\"%s\"%s%s", PICK("", "  ", "\t"), PICK("key", "KEY", "Key"), number,
            PICK("=", " = ", "\t=\t", ": "), value, PICK("", "  ", " ; it's \"so\"", "\t# x = y"),
            newline);
    if (below(3) == 0)
        fprintf(file, "%s%s", PICK("", "   ", "; key0 = other", "  # [app]"), newline);
}

static berth_runtime *open_with(FILE *file) {
    char path[32];
    berth_runtime *opened = NULL;
    fflush(file);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    berth_runtime_options options = {.size = sizeof options, .config_file = path};
    assert_ok(berth_runtime_open(&options, &opened));
    fclose(file);
    return opened;
}

TEST(quoted_values_are_read_exactly_however_the_lines_are_typed) {
    for (unsigned round = 0; round < ROUNDS; round++) {
        seed = round;
        char values[KEYS][LONGEST];
        const char *newline = PICK("\n", "\r\n");
        FILE *file = tmpfile();
        fprintf(file, "%s%s%s", PICK("", "\xEF\xBB\xBF"),
                PICK("[properties]", " [ PROPERTIES ] ; x"), newline);
        for (int i = 0; i < KEYS; i++) {
            random_text(values[i]);
            write_setting(file, i, values[i], newline);
        }
        berth_runtime *opened = open_with(file);
        for (char key[] = "key0"; key[3] < '0' + KEYS; key[3]++)
            assert_string_equal(berth_runtime_setting(opened, "properties", key),
                                values[key[3] - '0']);
        berth_runtime_close(opened);
    }
}

TEST(a_commands_words_are_what_was_quoted_or_expanded) {
    for (unsigned round = 0; round < ROUNDS; round++) {
        seed = round;
        char quoted[LONGEST];
        char variable[LONGEST];
        char **words = NULL;
        random_text(quoted);
        random_text(variable);
        setenv("SOME_TEXT", variable, 1);
        FILE *file = tmpfile();
        fprintf(file, "[commands]\ngo = tool \"%s\"%s${SOME_TEXT} ; remark\n", quoted,
                PICK(" ", " \t "));
        berth_runtime *opened = open_with(file);
        assert_ok(berth_runtime_command(opened, "go", &words));
        assert_string_equal(words[1], quoted);
        assert_string_equal(words[2], variable);
        assert_null(words[3]);
        free(words);
        berth_runtime_close(opened);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quoted_values_are_read_exactly_however_the_lines_are_typed),
        cmocka_unit_test(a_commands_words_are_what_was_quoted_or_expanded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
