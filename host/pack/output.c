/* Writes the pack in a work folder beside the output, and renames it into place once it is on disk.
 * The work folder is removed at exit, and on the signals that commonly end a command. */
#include "output.h"

#include "app_folder.h"
#include "earlier.h"
#include "folders.h"
#include "macros.h"
#include "places.h"
#include "report.h"
#include "writer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORK_PREFIX ".berth-pack-"

static char *work_path;

static enum pack_verdict try_pack(const char *path, struct note *note, int *file) {
    *note = (struct note){0};
    *file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    enum pack_verdict verdict = *file < 0 ? PACK_FAILED : note_read(*file, note);
    if (verdict)
        return verdict;
    const char *name = note_find(note, TAG_NAME);
    if (!name || note->header.kind == STUB_OF_PROGRAM)
        return PACK_NONE;
    return strchr(name, '/') || !name[strspn(name, ".")] ? PACK_DAMAGED : PACK_GOOD;
}

int open_pack(const char *path, struct note *note) {
    int file = -1;
    enum pack_verdict verdict = try_pack(path, note, &file);
    if (verdict)
        give_up(file < 0 && errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN,
                "cannot read %s: %s", path, verdict_in_words(verdict));
    return file;
}

bool is_pack(const char *path) {
    struct note note;
    int file = -1;
    enum pack_verdict verdict = try_pack(path, &note, &file);
    close(file);
    free(note.words);
    return verdict != PACK_NONE && verdict != PACK_FAILED;
}

static int is_named(const struct dirent *each) {
    return strcmp(each->d_name, ".") != 0 && strcmp(each->d_name, "..") != 0;
}

char *name_of_folder_pack(const char *folder) {
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_named, alphasort);
    char *name = count == 2 ? must(strdup(names[0]->d_name)) : NULL;
    char *program = name ? must_format("%s/%s", folder, name) : NULL;
    if (name && !(strncmp(names[1]->d_name, name, strlen(name)) == 0 &&
                  strcmp(names[1]->d_name + strlen(name), FILES_SUFFIX) == 0 && is_pack(program))) {
        free(name);
        name = NULL;
    }
    while (count > 0)
        free(names[--count]);
    free(names);
    free(program);
    return name;
}

static bool refuse_any(int folder, const char *name, void *user) {
    (void)folder;
    (void)name;
    (void)user;
    return false;
}

static bool may_be_replaced(const char *folder) {
    char *name = name_of_folder_pack(folder);
    int open_folder = folder_open(AT_FDCWD, folder);
    bool may = name || folder_each(open_folder, refuse_any, NULL);
    close(open_folder);
    free(name);
    return may;
}

char *output_prepare(const char *given, bool is_folder) {
    struct stat status;
    char *plain = must(strdup(given));
    while (plain[1] && has_suffix(plain, "/"))
        plain[strlen(plain) - 1] = '\0';
    char *path = realpath(plain, NULL);
    if (!path && !(path = in_real_folder(plain)))
        give_up(EXIT_BERTH, "cannot write %s: %m", given);
    free(plain);
    if (stat(path, &status) != 0)
        return path;
    if (!is_folder && S_ISDIR(status.st_mode))
        give_up(EXIT_BERTH, "cannot write the file %s: a folder has that name; give -o another",
                given);
    if (is_folder ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode))
        give_up(EXIT_BERTH, "cannot write %s: something else than a %s has that name", given,
                is_folder ? "folder" : "file");
    if (is_folder && !may_be_replaced(path))
        give_up(EXIT_BERTH, "cannot write %s: it has other things than a pack in it", given);
    char *name = is_folder ? name_of_folder_pack(path) : NULL;
    if (name)
        earlier_must_be_untouched(path, name);
    free(name);
    return path;
}

bool is_output(const struct pack *pack, const char *path) {
    if (strcmp(path, pack->output) != 0)
        return strncmp(basename(path), WORK_PREFIX, strlen(WORK_PREFIX)) == 0;
    return is_pack(path) || may_be_replaced(path);
}

void output_must_spare(const struct pack *pack, const char *path) {
    char *real = realpath(path, NULL);
    if (real && path_below(real, pack->output) && !is_output(pack, real))
        give_up(EXIT_BERTH, "%s is to be packed, so it cannot be %s", short_path(real),
                strcmp(real, pack->output) == 0 ? "the output too" : "in the output");
    free(real);
}

static void remove_work(void) {
    /* NOLINTNEXTLINE(bugprone-signal-handler): it makes only system calls */
    remove_whole(AT_FDCWD, work_path);
}

static void end_by_signal(int number) {
    remove_work();
    signal(number, SIG_DFL);
    raise(number);
}

static int begin_work(const char *output) {
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    char *folder = folder_of_path(output);
    work_path = must_format("%s/" WORK_PREFIX "XXXXXX", folder);
    free(folder);
    if (!mkdtemp(work_path))
        give_up(EXIT_BERTH, "cannot write %s: %m", short_path(output));
    atexit(remove_work);
    /* A limit on file sizes then fails the write, and does not kill the command. */
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < COUNT(signals); i++)
        if (signal(signals[i], end_by_signal) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    return folder_open(AT_FDCWD, work_path);
}

static mode_t mode_for(bool is_private) {
    return is_private ? S_IRWXU : ACCESSPERMS;
}

static int create_executable(int folder, const char *name, bool is_private) {
    return openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode_for(is_private));
}

static int create_folder(int parent, const char *name, bool is_private) {
    return mkdirat(parent, name, mode_for(is_private)) == 0 ? folder_open(parent, name) : -1;
}

/* Writes the program of a folder pack. It uses the pack's own stub and not this berth's, so that it
 * matches the stubs inside. */
static bool write_program(int folder, int pack, const struct note *note) {
    struct buffer stub = {must(malloc(note->at)), note->at};
    bool is_read = pread(pack, stub.bytes, stub.size, 0) == (ssize_t)stub.size;
    struct buffer whole = stub_with_note(
        &stub, (struct note_header){.version = note->header.version, .kind = STUB_OF_FOLDER},
        &(struct buffer){note->words, note->header.words_size});
    int file =
        is_read ? create_executable(folder, note_find(note, TAG_NAME), note_find(note, TAG_PRIVATE))
                : -1;
    bool is_written = file >= 0 && write_all(file, whole.bytes, whole.size) && close(file) == 0;
    free(whole.bytes);
    free(stub.bytes);
    return is_written;
}

/* Swaps the new folder with an earlier pack. The new one first moves out of the work folder.
 * Otherwise the swap would put the earlier pack there, and the app's files in it would be removed
 * with the work folder. */
static bool replace_earlier(int work, const char *output) {
    char *name = name_of_folder_pack(output);
    char *aside = must_format("%s.old-XXXXXX", output);
    bool is_aside = name && mkdtemp(aside) && renameat(work, "folder", AT_FDCWD, aside) == 0;
    bool is_replaced =
        is_aside && renameat2(AT_FDCWD, aside, AT_FDCWD, output, RENAME_EXCHANGE) == 0;
    int error = errno;
    if (is_replaced)
        earlier_remove(aside, name);
    else if (is_aside)
        renameat(AT_FDCWD, aside, work, "folder");
    free(aside);
    free(name);
    errno = error;
    return is_replaced;
}

/* What is unpacked may be read by no more users than the pack. */
static bool is_private_pack(int pack, const struct note *note) {
    struct stat status;
    return note_find(note, TAG_PRIVATE) || fstat(pack, &status) != 0 || !(status.st_mode & S_IROTH);
}

static void put_folder_in_place(int work, const char *output, const char *pack_name, int pack) {
    static LARGE struct archive archive;
    static struct note note;
    enum pack_verdict verdict = note_read(pack, &note);
    char *files_name = verdict ? NULL : must_format("%s" FILES_SUFFIX, note_find(&note, TAG_NAME));
    int folder = verdict ? -1 : create_folder(work, "folder", is_private_pack(pack, &note));
    int files = folder < 0 ? -1 : create_folder(folder, files_name, is_private_pack(pack, &note));
    free(files_name);
    archive_begin(&archive, pack, &note);
    if (!verdict)
        verdict = files < 0 ? PACK_FAILED : archive_unpack(&archive, files);
    if (verdict && verdict != PACK_FAILED)
        give_up(EXIT_CANNOT_RUN, "cannot unpack %s: %s", pack_name, verdict_in_words(verdict));
    if (verdict || !write_program(folder, pack, &note) || syncfs(folder) != 0 ||
        (renameat(work, "folder", AT_FDCWD, output) != 0 && !replace_earlier(work, output)))
        give_up(EXIT_BERTH, "cannot write %s: %m", short_path(output));
}

void output_unpacked(const char *output, const char *name, int file) {
    put_folder_in_place(begin_work(output), output, name, file);
}

/* A folder pack is made by writing the file and unpacking it, so the two cannot differ. */
void output_pack(const struct pack *pack, bool is_folder) {
    int work = begin_work(pack->output);
    int file = create_executable(work, "file", pack->is_private);
    if (file < 0 || !write_archive(pack, file) ||
        (!is_folder && (fsync(file) != 0 || close(file) != 0 ||
                        renameat(work, "file", AT_FDCWD, pack->output) != 0)))
        give_up(EXIT_BERTH, "cannot write %s: %m", short_path(pack->output));
    if (is_folder)
        put_folder_in_place(work, pack->output, "the pack", file);
}
