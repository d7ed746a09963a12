#include "demangle.h"

#include "macros.h"
#include "text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NESTING = 64
};

struct reader {
    const char *at;
    struct text out;
    const char *last; /* the latest identifier, which a constructor repeats */
    int last_length;
    unsigned depth;
};

static bool take(struct reader *reader, const char *prefix) {
    bool matches = starts_with(reader->at, prefix);
    reader->at += matches ? strlen(prefix) : 0;
    return matches;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool skip_past(struct reader *reader, const char *marks) {
    reader->at += strcspn(reader->at, marks);
    return *reader->at && reader->at++;
}

/* A length, and that many characters. Rust's newer form may put an underscore between them. */
static bool read_identifier(struct reader *reader, bool separated) {
    size_t length = 0;
    if (!is_digit(*reader->at))
        return false;
    if (!take(reader, "0"))
        for (; is_digit(*reader->at) && length < INT_MAX / 10; reader->at++)
            length = length * 10 + (size_t)(*reader->at - '0');
    if (separated)
        take(reader, "_");
    if (strnlen(reader->at, length) < length)
        return false;
    reader->last = reader->at;
    reader->last_length = (int)length;
    reader->at += length;
    return true;
}

static void begin_part(struct reader *reader) {
    if (reader->out.length)
        text_add(&reader->out, "::");
}

/* Rust's older form spells punctuation out, in names that are otherwise C++'s. */
static void add_identifier(struct reader *reader) {
    static const char *const escapes[][2] = {
        {"$LT$", "<"},  {"$GT$", ">"},  {"$LP$", "("},  {"$RP$", ")"},  {"$RF$", "&"},
        {"$BP$", "*"},  {"$C$", ","},   {"$u20$", " "}, {"$u7b$", "{"}, {"$u7d$", "}"},
        {"$u5b$", "["}, {"$u5d$", "]"}, {"..", "::"}};
    const char *end = reader->last + reader->last_length;
    begin_part(reader);
    for (const char *at = reader->last + starts_with(reader->last, "_$"); at < end;) {
        size_t i = 0;
        while (i < COUNT(escapes) && !starts_with(at, escapes[i][0]))
            i++;
        text_add(&reader->out, "%.*s", i < COUNT(escapes) ? 2 : 1,
                 i < COUNT(escapes) ? escapes[i][1] : at);
        at += i < COUNT(escapes) ? strlen(escapes[i][0]) : 1;
    }
}

/* Steps over types and values to the E that closes them. */
static bool skip_to_end(struct reader *reader) {
    for (size_t open = 1; open;) {
        char first = *reader->at;
        if (is_digit(first) ? !read_identifier(reader, false) : !first)
            return false;
        if (is_digit(first))
            continue;
        char second = *++reader->at;
        bool is_literal = first == 'L' && second >= 'a' && second <= 'z';
        bool has_index = first == 'T' || first == 'A' ||
                         (first == 'S' && (second < 'a' || second > 'z')) ||
                         (first == 'U' && second == 't');
        if (is_literal || has_index) {
            skip_past(reader, is_literal ? "E" : "_");
        } else if (first == 'E') {
            open--;
            if (open && is_digit(reader->at[0]) && reader->at[1] == '_') /* a lambda's number */
                reader->at += 2;
        } else if (strchr("SDCU", first) && second) {
            open += first == 'U' || (first == 'D' && (second == 't' || second == 'T'));
            reader->at += first != 'C' || is_digit(second);
        } else {
            open += strchr("INZFJXL", first) != NULL;
        }
    }
    return true;
}

static bool is_rust_hash(const struct reader *reader) {
    return reader->last_length == 17 && reader->last[0] == 'h' && *reader->at == 'E' &&
           strspn(reader->last + 1, "0123456789abcdef") >= 16;
}

static bool add_word(struct reader *reader, const char *word) {
    begin_part(reader);
    text_add(&reader->out, "%s", word);
    return true;
}

static bool read_special_part(struct reader *reader) {
    static const char *const words[][2] = {{"St", "std"},
                                           {"Sa", "std::allocator"},
                                           {"Ss", "std::string"},
                                           {"So", "std::ostream"},
                                           {"Si", "std::istream"},
                                           {"cl", "operator()"},
                                           {"ix", "operator[]"},
                                           {"nw", "operator new"},
                                           {"dl", "operator delete"},
                                           {"aS", "operator="},
                                           {"ls", "operator<<"},
                                           {"eq", "operator=="},
                                           {"12_GLOBAL__N_1", "(anonymous namespace)"}};
    for (size_t i = 0; i < COUNT(words); i++)
        if (take(reader, words[i][0]))
            return add_word(reader, words[i][1]);
    if (take(reader, "Ul"))
        return skip_to_end(reader) && skip_past(reader, "_") && add_word(reader, "{lambda}");
    if ((reader->at[0] != 'C' && reader->at[0] != 'D') || !is_digit(reader->at[1]) || !reader->last)
        return false;
    add_word(reader, reader->at[0] == 'D' ? "~" : "");
    text_add(&reader->out, "%.*s", reader->last_length, reader->last);
    reader->at += 2;
    return true;
}

static bool read_cxx_part(struct reader *reader) {
    take(reader, "L"); /* internal linkage */
    if (!read_special_part(reader)) {
        if (!read_identifier(reader, false))
            return false;
        if (!is_rust_hash(reader))
            add_identifier(reader);
    }
    struct reader rest = *reader; /* so that `last` stays this part's name */
    while (take(&rest, "B") && read_identifier(&rest, false)) {
    }
    bool has_arguments = take(&rest, "I");
    if (has_arguments)
        text_add(&reader->out, "<...>");
    bool whole = !has_arguments || skip_to_end(&rest);
    reader->at = rest.at;
    return whole;
}

static bool read_cxx_name(struct reader *reader) {
    if (take(reader, "Z")) /* something inside a function */
        return ++reader->depth < MAX_NESTING && read_cxx_name(reader) && skip_to_end(reader) &&
               read_cxx_name(reader);
    if (!take(reader, "N"))
        return (!take(reader, "St") || add_word(reader, "std")) && read_cxx_part(reader);
    reader->at += strspn(reader->at, "rVKRO");
    while (!take(reader, "E"))
        if (!read_cxx_part(reader))
            return false;
    return true;
}

static bool read_rust_identifier(struct reader *reader) {
    return (!take(reader, "s") || skip_past(reader, "_")) && read_identifier(reader, true);
}

/* Plain paths, and generic functions at the end of one. */
static bool read_rust_path(struct reader *reader) {
    if (++reader->depth > MAX_NESTING)
        return false;
    if (reader->depth == 1 && take(reader, "I"))
        return read_rust_path(reader) && (text_add(&reader->out, "<...>"), true);
    if (take(reader, "N") ? !*reader->at++ || !read_rust_path(reader) : !take(reader, "C"))
        return false;
    if (!read_rust_identifier(reader))
        return false;
    if (!reader->last_length)
        return add_word(reader, "{closure}");
    add_identifier(reader);
    return true;
}

void text_add_demangled(struct text *text, const char *symbol) {
    struct reader reader = {symbol};
    bool is_known = take(&reader, "_Z") ? read_cxx_name(&reader)
                                        : take(&reader, "_R") && read_rust_path(&reader);
    text_add(text, "%s",
             is_known && reader.out.length && !reader.out.failed ? reader.out.data : symbol);
    free(reader.out.data);
}
