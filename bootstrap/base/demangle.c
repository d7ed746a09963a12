/* Two recursive-descent readers of mangled names: one for the Itanium C++ ABI, whose names Rust's
 * older form borrows, and one for Rust's v0 form. A read_ function consumes a part of the symbol
 * and a skip_ function steps over one. Each gives false if the symbol is not as it expects. */
#include "demangle.h"

#include "macros.h"
#include "text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The limits on recursion. A symbol is untrusted input, and the caller's stack may be small. */
enum {
    MAX_NESTING = 48,
    MAX_STEPS = 1 << 14
};

struct reader {
    const char *at;
    const char *start; /* Rust's back references count from here */
    struct text out;
    const char *last; /* the latest identifier, which a constructor repeats */
    int last_length;
    unsigned depth;
    unsigned steps;
    bool is_quiet; /* what is read is not shown */
};

static bool take(struct reader *reader, const char *prefix) {
    bool matches = starts_with(reader->at, prefix);
    reader->at += matches ? strlen(prefix) : 0;
    return matches;
}

static bool take_one_of(struct reader *reader, const char *letters) {
    bool matches = *reader->at && strchr(letters, *reader->at);
    reader->at += matches;
    return matches;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

static bool skip_past(struct reader *reader, const char *marks) {
    reader->at += strcspn(reader->at, marks);
    return take_one_of(reader, marks);
}

/* The add functions always give true, so that && can chain them with the functions that read. */
static bool add(struct reader *reader, const char *text) {
    if (!reader->is_quiet)
        text_add(&reader->out, "%s", text);
    return true;
}

static bool add_part(struct reader *reader, const char *word) {
    return add(reader, reader->out.length ? "::" : "") && add(reader, word);
}

/* All recursion goes through here, so that its depth and its total work are bounded. */
static bool descend(struct reader *reader, bool (*read)(struct reader *)) {
    bool whole = ++reader->depth <= MAX_NESTING && ++reader->steps <= MAX_STEPS && read(reader);
    reader->depth--;
    return whole;
}

/* Reads without showing, and without changing the latest identifier. */
static bool skip(struct reader *reader, bool (*read)(struct reader *)) {
    struct reader quiet = *reader;
    quiet.is_quiet = true;
    bool whole = descend(&quiet, read);
    reader->at = quiet.at;
    reader->steps = quiet.steps;
    return whole;
}

/* Reads a length, and that many characters. Rust's v0 may put an underscore between them. */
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

/* Adds one character of an identifier, and gives how many bytes of the symbol stood for it. Rust's
 * older form writes punctuation as escapes, such as $LT$. */
static size_t add_character(struct reader *reader, const char *at) {
    static const char *const escapes[][2] = {{"$LT$", "<"}, {"$GT$", ">"}, {"$LP$", "("},
                                             {"$RP$", ")"}, {"$RF$", "&"}, {"$BP$", "*"},
                                             {"$C$", ","},  {"..", "::"}};
    for (size_t i = 0; i < COUNT(escapes); i++)
        if (starts_with(at, escapes[i][0]) && add(reader, escapes[i][1]))
            return strlen(escapes[i][0]);
    char *end = NULL;
    unsigned long code = starts_with(at, "$u") ? strtoul(at + 2, &end, 16) : 0;
    bool is_code = code >= ' ' && code <= '~' && end == at + 4 && *end == '$';
    add(reader, (char[]){(char)(is_code ? (int)code : *at), '\0'});
    return is_code ? strlen("$u20$") : 1;
}

static bool add_identifier(struct reader *reader) {
    const char *end = reader->last + reader->last_length;
    for (const char *at = reader->last + starts_with(reader->last, "_$"); at < end;)
        at += add_character(reader, at);
    return true;
}

static bool skip_types(struct reader *reader);
static bool read_cxx_name(struct reader *reader);

/* A substitution is two letters, or a number that ends with an underscore. */
static bool skip_substitution(struct reader *reader) {
    return take_one_of(reader, "tabsiod") || skip_past(reader, "_");
}

/* A literal is a type and a value, whose digits must not be taken for a length. */
static bool skip_literal(struct reader *reader) {
    if (take(reader, "_Z"))
        return descend(reader, skip_types);
    if (take(reader, "S") && !skip_substitution(reader))
        return false;
    if (take(reader, "N") && !descend(reader, skip_types))
        return false;
    bool is_named = is_digit(*reader->at) && reader->at[strspn(reader->at, "0123456789")] != 'E';
    return (!is_named || read_identifier(reader, false)) && skip_past(reader, "E");
}

/* An L marks a name as static where one begins, and elsewhere starts a literal. */
static bool skip_type(struct reader *reader, bool in_name) {
    if (is_digit(*reader->at))
        return read_identifier(reader, false);
    if (take(reader, "L"))
        return (in_name && is_digit(*reader->at)) || skip_literal(reader);
    if (take(reader, "S"))
        return skip_substitution(reader);
    if (take(reader, "Ul"))
        return descend(reader, skip_types) && skip_past(reader, "_");
    if (take(reader, "Ut") || take(reader, "Dv") || take_one_of(reader, "TA"))
        return skip_past(reader, "_");
    if (take(reader, "Dt") || take(reader, "DT") || take_one_of(reader, "INZFJX"))
        return descend(reader, skip_types);
    if (take(reader, "D") || take(reader, "C") || take(reader, "_"))
        return take_one_of(reader, "0123456789acdefhinopsu") || *reader->at;
    return *reader->at && reader->at++;
}

/* Steps over types and values, and the E that closes them. */
static bool skip_types(struct reader *reader) {
    bool in_name = reader->at[-1] == 'N' || reader->at[-1] == 'Z';
    while (!take(reader, "E"))
        if (!skip_type(reader, in_name))
            return false;
    return true;
}

static bool read_operator(struct reader *reader) {
    static const char *const operators[] = {
        "nw new", "na new[]", "dl delete", "da delete[]", "ps+",   "ng-",   "ad&",  "de*",
        "co~",    "pl+",      "mi-",       "ml*",         "dv/",   "rm%",   "an&",  "or|",
        "eo^",    "aS=",      "pL+=",      "mI-=",        "mL*=",  "dV/=",  "rM%=", "aN&=",
        "oR|=",   "eO^=",     "ls<<",      "rs>>",        "lS<<=", "rS>>=", "eq==", "ne!=",
        "lt<",    "gt>",      "le<=",      "ge>=",        "ss<=>", "nt!",   "aa&&", "oo||",
        "pp++",   "mm--",     "cm,",       "pm->*",       "pt->",  "cl()",  "ix[]", "aw co_await"};
    for (size_t i = 0; i < COUNT(operators); i++)
        if (take(reader, (char[]){operators[i][0], operators[i][1], '\0'}))
            return add_part(reader, "operator") && add(reader, operators[i] + 2);
    return false;
}

static bool read_abbreviation(struct reader *reader) {
    static const char *const classes[][2] = {{"Sa", "allocator"}, {"Sb", "basic_string"},
                                             {"Ss", "string"},    {"Si", "istream"},
                                             {"So", "ostream"},   {"Sd", "iostream"}};
    for (size_t i = 0; i < COUNT(classes); i++)
        if (take(reader, classes[i][0])) {
            reader->last = classes[i][1];
            reader->last_length = (int)strlen(reader->last);
            return add_part(reader, "std") && add_part(reader, reader->last);
        }
    return false;
}

static bool is_rust_hash(const struct reader *reader) {
    return reader->last_length == 17 && reader->last[0] == 'h' && *reader->at == 'E' &&
           strspn(reader->last + 1, "0123456789abcdef") >= 16;
}

static bool read_constructor(struct reader *reader) {
    const char *mark = *reader->at == 'D' ? "~" : "";
    return reader->last && take_one_of(reader, "CD") && take_one_of(reader, "012345") &&
           add_part(reader, mark) && add_identifier(reader);
}

static bool read_bare_part(struct reader *reader) {
    take(reader, "L"); /* internal linkage */
    if (take(reader, "12_GLOBAL__N_1"))
        return add_part(reader, "(anonymous namespace)");
    if (is_digit(*reader->at))
        return read_identifier(reader, false) &&
               (is_rust_hash(reader) || (add_part(reader, "") && add_identifier(reader)));
    if (take(reader, "Ul"))
        return skip(reader, skip_types) && skip_past(reader, "_") && add_part(reader, "{lambda}");
    if (take(reader, "Ut"))
        return skip_past(reader, "_") && add_part(reader, "{unnamed type}");
    return read_operator(reader) || read_abbreviation(reader) || read_constructor(reader);
}

static bool read_tag(struct reader *reader) {
    return read_identifier(reader, false);
}

static bool read_cxx_part(struct reader *reader) {
    if (take(reader, "St"))
        add_part(reader, "std");
    if (!read_bare_part(reader))
        return false;
    while (take(reader, "B"))
        if (!skip(reader, read_tag))
            return false;
    bool whole = !take(reader, "I") || (add(reader, "<...>") && skip(reader, skip_types));
    take(reader, "M"); /* a lambda that initializes this member follows */
    return whole;
}

static bool read_cxx_name(struct reader *reader) {
    if (take(reader, "Z")) /* a function, its parameters, and something inside it */
        return descend(reader, read_cxx_name) && skip(reader, skip_types) &&
               descend(reader, read_cxx_name);
    if (!take(reader, "N"))
        return read_cxx_part(reader);
    reader->at += strspn(reader->at, "rVKRO");
    while (!take(reader, "E"))
        if (take(reader, "cv")) /* a conversion, whose type ends the name */
            return add_part(reader, "operator ...") && skip(reader, skip_types);
        else if (take(reader, "CI1") ||
                 take(reader, "CI2")) /* an inherited constructor, whose base ends the name */
            return reader->last && add_part(reader, "") && add_identifier(reader) &&
                   skip(reader, skip_types);
        else if (!read_cxx_part(reader))
            return false;
    return true;
}

/* A thunk or a transaction's clone is shown as the function that it stands for. */
static bool read_cxx_symbol(struct reader *reader) {
    if (take(reader, "Tv"))
        skip_past(reader, "_");
    if (take(reader, "Th") || reader->at[-1] == '_')
        skip_past(reader, "_");
    take(reader, "GTt");
    return read_cxx_name(reader);
}

static bool read_rust_path(struct reader *reader);
static bool read_rust_type(struct reader *reader);

/* Disambiguators, lifetimes and binders are a letter and a number that may both be missing. */
static bool skip_numbered(struct reader *reader, const char *letter) {
    return !take(reader, letter) || skip_past(reader, "_");
}

static bool read_rust_identifier(struct reader *reader) {
    bool whole = skip_numbered(reader, "s");
    take(reader, "u"); /* Punycode, which is shown as it is */
    return whole && read_identifier(reader, true);
}

/* Reads the earlier part of the symbol that a back reference points at. The reference is "_" for
 * position 0, or else the position less one in base 62, and then "_". */
static bool read_back_reference(struct reader *reader, bool (*read)(struct reader *)) {
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t here = (size_t)(reader->at - reader->start);
    size_t position = 0;
    bool has_digits = *reader->at != '_';
    while (position < here && take_one_of(reader, digits))
        position = position * 62 + (size_t)(strchr(digits, reader->at[-1]) - digits);
    if (!take(reader, "_") || position + has_digits >= here)
        return false;
    const char *next = reader->at;
    reader->at = reader->start + position + has_digits;
    bool whole = reader->is_quiet || descend(reader, read);
    reader->at = next;
    return whole;
}

static bool skip_constant(struct reader *reader) {
    return take(reader, "p") || skip_past(reader, "_");
}

static bool skip_rust_argument(struct reader *reader) {
    if (take(reader, "L"))
        return skip_past(reader, "_");
    if (take(reader, "K"))
        return skip_constant(reader);
    return descend(reader, read_rust_type);
}

static bool skip_rust_arguments(struct reader *reader) {
    while (!take(reader, "E"))
        if (!skip_rust_argument(reader))
            return false;
    return true;
}

static bool skip_signature(struct reader *reader) {
    bool whole = skip_numbered(reader, "G");
    take(reader, "U");
    return whole && (!take(reader, "K") || take(reader, "C") || read_rust_identifier(reader)) &&
           skip_rust_arguments(reader) && descend(reader, read_rust_type);
}

static bool skip_bounds(struct reader *reader) {
    bool whole = skip_numbered(reader, "G");
    while (whole && !take(reader, "E"))
        whole = take(reader, "p") ? read_rust_identifier(reader) && descend(reader, read_rust_type)
                                  : descend(reader, read_rust_path);
    return whole && skip_numbered(reader, "L");
}

static bool read_rust_type(struct reader *reader) {
    static const char *const basic[] = {"i8",   "bool",  "char",  "f64", "str", "f32", "?",
                                        "u8",   "isize", "usize", "?",   "i32", "u32", "i128",
                                        "u128", "_",     "?",     "?",   "i16", "u16", "()",
                                        "...",  "?",     "i64",   "u64", "!"};
    if (is_lower(*reader->at))
        return add(reader, basic[*reader->at++ - 'a']);
    if (take_one_of(reader, "RQPO"))
        return add(reader, strchr("RQ", reader->at[-1]) ? "&" : "*") &&
               skip_numbered(reader, "L") && descend(reader, read_rust_type);
    if (take(reader, "S"))
        return add(reader, "[...]") && skip(reader, read_rust_type);
    if (take(reader, "A"))
        return add(reader, "[...]") && skip(reader, read_rust_type) && skip_constant(reader);
    if (take(reader, "T"))
        return add(reader, "(...)") && skip(reader, skip_rust_arguments);
    if (take(reader, "F"))
        return add(reader, "fn(...)") && skip(reader, skip_signature);
    if (take(reader, "D"))
        return add(reader, "dyn ...") && skip(reader, skip_bounds);
    return take(reader, "B") ? read_back_reference(reader, read_rust_type) : read_rust_path(reader);
}

/* The module in which an impl stands is no part of its functions' names. */
static bool skip_place_of_impl(struct reader *reader) {
    return skip_numbered(reader, "s") && skip(reader, read_rust_path);
}

static bool read_type_as_trait(struct reader *reader) {
    return add(reader, "<") && descend(reader, read_rust_type) && add(reader, " as ") &&
           descend(reader, read_rust_path) && add(reader, ">");
}

static bool read_nested_path(struct reader *reader) {
    char kind = *reader->at;
    if (!kind || !take(reader, (char[]){kind, '\0'}) || !descend(reader, read_rust_path) ||
        !read_rust_identifier(reader))
        return false;
    if (kind == 'C' || kind == 'S')
        return add(reader, kind == 'C' ? "::{closure}" : "::{shim}");
    return !reader->last_length || (add(reader, "::") && add_identifier(reader));
}

static bool read_rust_path(struct reader *reader) {
    if (take(reader, "C"))
        return read_rust_identifier(reader) && add_identifier(reader);
    if (take(reader, "N"))
        return read_nested_path(reader);
    if (take(reader, "I"))
        return descend(reader, read_rust_path) && add(reader, "<...>") &&
               skip(reader, skip_rust_arguments);
    if (take(reader, "M"))
        return skip_place_of_impl(reader) && descend(reader, read_rust_type);
    if (take(reader, "X"))
        return skip_place_of_impl(reader) && read_type_as_trait(reader);
    if (take(reader, "Y"))
        return read_type_as_trait(reader);
    return take(reader, "B") && read_back_reference(reader, read_rust_path);
}

void text_add_demangled(struct text *text, const char *symbol) {
    struct reader reader = {symbol};
    bool is_cxx = take(&reader, "_Z");
    bool is_rust = !is_cxx && take(&reader, "_R");
    reader.start = reader.at;
    bool is_known = is_cxx ? read_cxx_symbol(&reader) : is_rust && read_rust_path(&reader);
    text_add(text, "%s",
             is_known && reader.out.length && !reader.out.failed ? reader.out.data : symbol);
    free(reader.out.data);
}
