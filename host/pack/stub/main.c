/* The stub's entry point. It reads its own note, finds the pack's files, and then starts either the
 * pack's command or the executable that follows it. */
#include "entry.h"
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

_Noreturn void stub_main(uintptr_t *stack);
ENTRY_POINT(stub_main);

/* The first bytes tell this stub from any other, since they have its sizes and its build id. */
static bool begins_with_this_stub(int file) {
    extern const char own_header[] __asm__("__ehdr_start");
    char head[512];
    return pread(file, head, sizeof head, 0) == sizeof head &&
           memcmp(head, own_header, sizeof head) == 0;
}

/* Reads the note through the name that was given to exec. That is tried before /proc/self/exe,
 * since a process's first look into /proc takes a fiftieth of the smallest program's start.
 *
 * The name may be a script's, or may have passed to another pack since the exec. That does no harm
 * to a pack of one file, which then simply runs as the newer one. The other kinds use files beside
 * /proc/self/exe and would mix two versions, so for them this returns false. */
static bool read_note_by_name(struct stub *stub) {
    if (!(stub->path = own_path_without_links()))
        return false;
    stub->file = openat(AT_FDCWD, own_name(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (begins_with_this_stub(stub->file) && note_read(stub->file, &stub->note) == PACK_GOOD &&
        stub->note.header.kind == STUB_OF_ARCHIVE)
        return true;
    close(stub->file);
    return false;
}

static void read_own_note(struct stub *stub) {
    stub->path = own_path();
    stub->file = openat(AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (stub->file < 0)
        stub->file = openat(AT_FDCWD, own_name(), O_RDONLY | O_CLOEXEC);
    enum pack_verdict verdict = stub->file < 0 ? PACK_FAILED : note_read(stub->file, &stub->note);
    if (verdict == PACK_NONE)
        give_up(JOIN("cannot run ", own_name(), ": the pack is cut short or damaged"));
    if (verdict)
        give_up(JOIN("cannot run ", own_name(), ": ", verdict_in_words(verdict)));
}

/* The folder that TAG_FILES names. The stub's own folder is a real path, so each "../" can simply
 * drop its last component. */
static const char *files_beside(const struct stub *stub) {
    char *folder = folder_of(stub->path);
    const char *rest = note_find(&stub->note, TAG_FILES);
    char *end = folder + strlen(folder) - 1;
    for (const char *next = NULL; end > folder && (next = after(rest, "../")); rest = next)
        while (*--end != '/') {
        }
    *end = '\0';
    return *rest ? JOIN(folder, "/", rest) : folder;
}

/* Puts the pack's programs at the front of PATH. A colon in their folder's path would split it in
 * two, and the system's programs would run in place of the pack's. */
static void add_programs(const struct stub *stub, struct words *environment) {
    const char *place = note_find(&stub->note, TAG_PROGRAMS_PLACE);
    const char *path = variable(stub, "PATH");
    if (!place || (strchr(stub->files, ':') && !note_find(&stub->note, TAG_NEEDS_PROGRAMS)))
        return;
    if (strchr(stub->files, ':'))
        give_up(JOIN("cannot put ", stub->files,
                     " into PATH; move the pack, or its cache, to a path without a colon"));
    environment_set(environment, JOIN("PATH=", path_of_place(stub, place), ":",
                                      path && *path ? path : "/usr/local/bin:/usr/bin:/bin"));
}

/* The name of a link to the pack, or one that `exec -a` has given; "" for the pack's own. */
static const char *started_as(const struct stub *stub) {
    const char *name = stub->argv[0] ? last_name(stub->argv[0]) : "";
    bool is_descriptor =
        *name && (after(stub->argv[0], "/proc/") || after(stub->argv[0], "/dev/fd/"));
    return is_descriptor || strcmp(name, last_name(stub->path)) == 0 ? "" : name;
}

static struct words command_words(const struct stub *stub) {
    size_t given = count_words(stub->argv);
    struct words argv = {allocate((stub->note.header.words_size / 2 + given + 1) * sizeof(char *))};
    for (const char *word = NULL; (word = note_next(&stub->note, word));)
        if (*word == TAG_WORD)
            argv.items[argv.count++] = (char *)word + 1;
        else if (*word == TAG_PLACE)
            argv.items[argv.count++] = path_of_place(stub, word + 1);
        else if (*word == TAG_STARTED_AS)
            argv.items[argv.count++] = (char *)started_as(stub);
    for (size_t i = 1; i < given; i++)
        argv.items[argv.count++] = stub->argv[i];
    return argv;
}

static _Noreturn void start_command(const struct stub *stub) {
    struct words environment = environment_with_room(stub, 3);
    struct words argv = command_words(stub);
    const char *program = argv.items[0];
    /* argv[0] keeps the program's folder, from which the program may look for its data. A name that
     * begins with "-" gets no folder, since that marks a login shell. */
    if (note_find(&stub->note, TAG_TAKES_NAME) && *started_as(stub))
        argv.items[0] = JOIN(*started_as(stub) == '-' ? "" : folder_of(program), started_as(stub));
    environment_set(&environment, JOIN(note_find(&stub->note, TAG_VARIABLE)));
    environment_set(&environment, JOIN(PACK_VARIABLE "=", stub->path));
    add_programs(stub, &environment);
    execve(program, argv.items, environment.items);
    give_up(JOIN(
        "cannot run ", program, ": ", strerror(errno),
        stub->note.header.kind == STUB_OF_ARCHIVE && errno != E2BIG
            ? JOIN("; if it is mounted noexec, set XDG_CACHE_HOME, and if it is damaged, remove ",
                   stub->files)
            : ""));
}

void stub_main(uintptr_t *stack) {
    struct stub stub = {.argv = (char **)stack + 1, .environment = (char **)stack + stack[0] + 2};
    stub.auxiliary = (Elf64_auxv_t *)(stub.environment + count_words(stub.environment) + 1);
    libc_start(stub.auxiliary);
    if (getauxval(AT_SECURE))
        give_up("a pack cannot be set-uid or have capabilities");
    if (!read_note_by_name(&stub))
        read_own_note(&stub);
    stub.files =
        stub.note.header.kind == STUB_OF_ARCHIVE ? cache_entry(&stub) : files_beside(&stub);
    if (stub.note.header.kind == STUB_OF_PROGRAM)
        program_start(&stub);
    start_command(&stub);
}
