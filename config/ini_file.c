/* Reading one ini file with inih, which tells headings, comments and assignments apart, and splits
 * and trims them.
 *
 * inih's options are global and the host's to set, so berth leaves them alone. As usually built,
 * inih cuts a long line, takes an indented key for a continuation, ends a key at any colon and a
 * value at " ;" inside quotes, and says nothing of an empty section. To make up for those five
 * things, next_line feeds inih an adjusted copy of each line, and on_entry takes the value from the
 * original. */
#include "internal.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* inih keeps 49 bytes of a heading and 199 of a line. */
enum {
    MAX_HEADING = 48,
    MAX_KEY = 128
};

#define BLANKS " \t"

struct reader {
    struct config *config;
    struct place place;
    const char *next;
    const char *end;
    char line[CONFIG_MAX_LINE + 1];
    char *start;          /* in `line`, after its indentation */
    char *given;          /* inih's copy of that; NULL unless it is an assignment */
    bool after_heading;   /* inih is about to get an empty key, which makes it report the section */
    bool expects_handler; /* inih must call on_entry for its last line, or that is malformed */
    bool failed;
};

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static void trim_end(char *text) {
    size_t length = strlen(text);
    while (length && is_blank(text[length - 1]))
        text[--length] = '\0';
}

/* A comment follows a blank. "#fff" at the start of a value is a value. */
static bool starts_comment(const char *at, const char *value) {
    if (*at == '#' && at == value)
        return !at[1] || is_blank(at[1]);
    return (*at == ';' || *at == '#') && is_blank(at[-1]);
}

/* Takes the comment and the blanks off a value. An apostrophe inside a word opens no quote. */
static char *isolate_value(char *text) {
    char *value = text + strspn(text, BLANKS);
    for (char *at = value; *at; at++) {
        bool opens = *at == '"' || (*at == '\'' && (is_blank(at[-1]) || at[-1] == '='));
        char *closing = opens ? strchr(at + 1, *at) : NULL;
        if (closing) {
            at = closing;
        } else if (starts_comment(at, value)) {
            *at = '\0';
            break;
        }
    }
    trim_end(value);
    return value;
}

/* "Loader   Vendor " becomes "loader vendor". */
static void normalize_heading(const char *typed, char out[MAX_HEADING + 1]) {
    size_t length = 0;
    for (typed += strspn(typed, BLANKS); *typed && length < MAX_HEADING; typed++)
        if (!is_blank(*typed))
            out[length++] = *typed;
        else if (typed[1] && !is_blank(typed[1]))
            out[length++] = ' ';
    out[length] = '\0';
    config_lower(out);
}

/* inih's `value` may be cut short, so it serves only to find where the value begins in the reader's
 * own copy of the line. */
static bool accept_assignment(struct reader *reader, const char *section, const char *key,
                              const char *value) {
    char *whole = reader->start + (value - reader->given);
    while (whole[-1] != '=' && whole[-1] != ':')
        whole--;
    memcpy(reader->given, reader->start, strlen(key)); /* gives the key its colons back */
    return schema_check_key(reader->config, &reader->place, section, key) &&
           config_add(reader->config, &reader->place, section, key, isolate_value(whole));
}

static bool accept_heading(struct reader *reader, const char *section) {
    return schema_check_section(reader->config, &reader->place, section) &&
           (!schema_is_loader(section) ||
            config_add(reader->config, &reader->place, section, "", ""));
}

static int on_entry(void *user, const char *typed_section, const char *key, const char *value) {
    struct reader *reader = user;
    char section[MAX_HEADING + 1];
    normalize_heading(typed_section, section);
    reader->expects_handler = false;
    reader->failed = reader->given ? !accept_assignment(reader, section, key, value)
                                   : !accept_heading(reader, section);
    return !reader->failed;
}

static bool refuse(struct reader *reader, const char *cause) {
    return config_fail(reader->config, &reader->place, "%s", cause);
}

static bool take_line(struct reader *reader) {
    const char *start = reader->next;
    const char *newline = memchr(start, '\n', (size_t)(reader->end - start));
    size_t length = (size_t)((newline ? newline : reader->end) - start);
    reader->next = newline ? newline + 1 : reader->end;
    reader->place.line++;
    while (length && start[length - 1] == '\r')
        length--;
    if (memchr(start, '\r', length))
        return refuse(reader, "lines end in CR only; save the file with LF or CRLF line endings");
    if (memchr(start, '\0', length))
        return refuse(reader, "a NUL byte: this is UTF-16 or not text; save the file as UTF-8");
    if (length > CONFIG_MAX_LINE)
        return config_fail(reader->config, &reader->place,
                           "the line has %zu bytes, over the limit of %d", length, CONFIG_MAX_LINE);
    memcpy(reader->line, start, length);
    reader->line[length] = '\0';
    return true;
}

static bool check_heading(struct reader *reader, const char *line) {
    size_t length = strcspn(line, "]");
    if (!line[length])
        return refuse(reader, "the heading has no closing ']'");
    const char *rest = line + length + 1 + strspn(line + length + 1, BLANKS);
    if (*rest && *rest != ';' && *rest != '#')
        return refuse(reader, "text follows the heading; give it a line of its own");
    if (length - 1 > MAX_HEADING)
        return config_fail(reader->config, &reader->place,
                           "the heading is over the limit of %d bytes", MAX_HEADING);
    reader->after_heading = true;
    return true;
}

/* Hides from inih the colons inside a key, such as db:migrate. Gives the separator's position. */
static size_t hide_colons(const char *line, char *out, size_t size) {
    size_t at = strcspn(line, "=:");
    for (; line[at] == ':' && !is_blank(line[at + 1]) && strchr(line + at, '=');
         at += 1 + strcspn(line + at + 1, "=:"))
        if (at + 1 < size)
            out[at] = '_';
    return at;
}

static bool pass_assignment(struct reader *reader, char *line, char *out, size_t size) {
    size_t separator = hide_colons(line, out, size);
    size_t length = separator;
    while (length && is_blank(line[length - 1]))
        length--;
    if (line[separator] && length > MAX_KEY)
        return config_fail(reader->config, &reader->place, "the key is over the limit of %d bytes",
                           MAX_KEY);
    if (line[separator] && strncmp(line, "\xEF\xBB\xBF", 3) == 0)
        return refuse(reader, "a stray byte order mark; retype the start of the line");
    if (separator + 1 >= size && line[separator]) {
        /* So many blanks that inih would not see the separator. */
        memmove(line + length, line + separator, strlen(line + separator) + 1);
        snprintf(out + length, size - length, "%s", line + length);
    }
    reader->given = out;
    reader->expects_handler = true;
    return true;
}

static bool pass_line(struct reader *reader, char *out, size_t size) {
    char *line = reader->start = reader->line + strspn(reader->line, BLANKS "\f\v");
    snprintf(out, size, "%s", line);
    if (!*line || *line == ';' || *line == '#')
        return true;
    return *line == '[' ? check_heading(reader, line) : pass_assignment(reader, line, out, size);
}

/* For a line that inih has not passed to on_entry, and so has not understood. */
static bool refuse_line(struct reader *reader) {
    return refuse(reader, strstr(reader->line, "\xC2\xA0")
                              ? "the line contains a no-break space; retype it"
                              : "expected 'key = value' or '[section]'");
}

/* inih calls this in place of fgets. */
static char *next_line(char *out, int size, void *user) {
    struct reader *reader = user;
    if (reader->expects_handler && !reader->failed)
        reader->failed = !refuse_line(reader);
    reader->given = NULL;
    if (reader->failed)
        return NULL;
    if (reader->after_heading) {
        reader->after_heading = false;
        reader->expects_handler = true;
        snprintf(out, (size_t)size, "=");
        return out;
    }
    if (reader->next == reader->end)
        return NULL;
    /* The buffer's last byte stays unused. Newer releases of inih take a full buffer for part of a
     * longer line, and would ask for the rest and discard it. */
    reader->failed = !take_line(reader) || !pass_line(reader, out, (size_t)size - 1);
    return reader->failed ? NULL : out;
}

bool config_read_text(struct config *config, const struct place *file, const char *text,
                      size_t size) {
    struct reader reader = {.config = config, .place = *file, .next = text, .end = text + size};
    config->layer++;
    if (size >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0)) {
        reader.place.line = 1;
        return refuse(&reader, "the file is UTF-16; save it as UTF-8");
    }
    if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0)
        reader.next += 3;
    int result = ini_parse_stream(next_line, &reader, on_entry, &reader);
    if (result != 0 && !reader.failed)
        return config_fail(config, file, "inih cannot parse the file");
    return !reader.failed;
}

/* Reads to the end, or until the room is full. */
static ssize_t read_all(int descriptor, char *text, size_t room) {
    size_t size = 0;
    for (;;) {
        ssize_t got = read(descriptor, text + size, room - size);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got < 0 ? -1 : (ssize_t)size;
        size += (size_t)got;
    }
}

/* How many bytes to read. Pipes and the files of /proc have no size to go by, so it is one over the
 * limit, which shows a file that is too large. A small file gets only what it needs, which spares
 * malloc a mapping. */
static size_t room_for(int descriptor) {
    enum {
        SMALL = 32 << 10
    };
    struct stat status;
    bool is_small = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                    status.st_size < SMALL &&
                    (status.st_size > 0 || pread(descriptor, &(char){0}, 1, 0) == 0);
    return is_small ? (size_t)status.st_size + 1 : CONFIG_MAX_FILE + 1;
}

static bool read_open_file(struct config *config, const char *path, int descriptor) {
    size_t room = room_for(descriptor);
    char *text = malloc(room + 1);
    char *folder = config_absolute_path(NULL, path);
    bool read = false;
    if (text && folder) {
        struct place file = {.origin = path, .folder = folder};
        *strrchr(folder, '/') = '\0';
        ssize_t size = read_all(descriptor, text, room);
        if (size < 0 && errno == EISDIR)
            config_fail(config, &file, "this is a folder, not an ini file");
        else if (size < 0)
            config_fail(config, &file, "cannot read it: %m");
        else if (size > CONFIG_MAX_FILE)
            config_fail(config, &file, "the file is over the limit of %d bytes", CONFIG_MAX_FILE);
        else
            read = config_read_text(config, &file, text, (size_t)size);
    }
    free(text);
    free(folder);
    return read;
}

/* A file behind a folder that the user may not enter, as in another user's HOME, is absent. */
static bool means_absent(int error) {
    return error == ENOENT || error == ENOTDIR || error == EACCES;
}

/* /dev/null is not opened: a pack names it if it has no settings, and may run where there is no
 * /dev. A link that leads nowhere is an error and not an absent file, which takes lstat to tell. */
bool config_read_file(struct config *config, const char *path, bool required) {
    struct stat status;
    if (strcmp(path, "/dev/null") == 0)
        return true;
    bool is_there = required || lstat(path, &status) == 0;
    if (!is_there && means_absent(errno))
        return true;
    int descriptor = is_there ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return config_fail(config, &(struct place){.origin = path}, "cannot open it: %s",
                           strerror(errno));
    bool read = read_open_file(config, path, descriptor);
    close(descriptor);
    return read;
}
