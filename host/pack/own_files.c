/* Copies berth's files from this installation, cut down to their loaded parts. It also decides
 * which executables need a stub in front, and adds the last words to their notes. */
#include "own_files.h"

#include "glibc.h"
#include "libraries.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

char *own_file(const char *name) {
    char *path = berth_installed_file(name);
    if (!path)
        give_up(EXIT_BERTH, "lib/berth/%s is missing from this installation", name);
    return path;
}

/* Reads a file, and cuts an ELF file off after its loaded part. That drops the debugging
 * information, which is most of the file and names the build's folder. */
static struct buffer read_loaded_part(const char *path) {
    struct buffer file = read_whole(path);
    uint64_t size = loaded_size(file.bytes, file.size);
    if (size && size <= file.size) {
        Elf64_Ehdr *header = (void *)file.bytes;
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
        file.size = size;
    }
    return file;
}

const struct buffer *stub_bytes(void) {
    static const char zeroes[PACK_PAGE];
    static struct buffer stub;
    if (!stub.bytes) {
        char *path = own_file("stub");
        stub = read_loaded_part(path);
        buffer_add(&stub, zeroes, whole_pages(stub.size) - stub.size);
        free(path);
    }
    return &stub;
}

static struct pack_entry *take_own(struct pack *pack, char *place, char *path, bool has_needs) {
    struct pack_entry *entry = tree_add_file(pack, must(strdup(place)), path);
    if (has_needs)
        take_needs_of(pack, entry, true);
    struct buffer bytes = read_loaded_part(path);
    tree_add_bytes(pack, place, path, bytes.bytes, bytes.size);
    entry->mode = entry->kind == ENTRY_EXECUTABLE ? 0755 : 0644;
    entry->is_berths = entry->is_code = true;
    entry->time = 0;
    free(bytes.bytes);
    free(path);
    return entry;
}

static void take_module(struct pack *pack, const char *name, bool has_needs) {
    take_own(pack, must_format("lib/berth/%s", name), own_file(name), has_needs);
}

static void note_library(const berth_resolution *found, void *path) {
    if (found->path && strncmp(found->name, "libberth.so", strlen("libberth.so")) == 0)
        *(char **)path = must(strdup(found->path));
}

/* libberth looks for its modules below its own folder, so it must lie in lib/ itself. */
static void take_services(struct pack *pack) {
    char *library = NULL;
    char *module = own_file(basename(SERVICES_PLACE));
    berth_context_resolve(pack->context, module, BERTH_RESOLVE_DEPENDENCIES, note_library,
                          &library);
    if (!library)
        give_up(EXIT_BERTH, "libberth.so is missing from this installation");
    take_own(pack, must_format("lib/%s", basename(library)), library, true);
    take_own(pack, must(strdup(SERVICES_PLACE)), module, false);
}

void take_berth(struct pack *pack) {
    bool has_libraries = pack->has_libraries;
    if (pack->traits & BERTH_TRAIT_USES_SERVICES)
        take_services(pack);
    if (pack->runtime) {
        take_module(pack, "dotnet.so", true);
        take_module(pack, "Berth.Shim.dll", false);
    }
    struct pack_entry *berth =
        take_own(pack, must(strdup(BERTH_PLACE)), real_path("/proc/self/exe"), true);
    if (!berth->program)
        give_up(EXIT_BERTH, "a berth that is privileged or packed cannot be packed");
    berth->program->is_berth = true;
    pack->has_libraries = has_libraries;
    pack->has_berth = true;
}

struct stubbing {
    struct pack *pack;
    const struct buffer *search_places;
    bool has_given;
};

/* berth itself has no use for the mirror, but a program that runs in it has. */
static bool is_redirected(const struct pack *pack, const struct program *program) {
    return pack->redirects_paths && (!program->is_berth || pack->starts_context);
}

/* berth itself needs a stub if the pack has libgcc_s. That library is opened by name, for the whole
 * process, when a context needs it. */
static bool needs_stub(const struct pack *pack, const struct program *program) {
    if (program->runs_in_context)
        return false;
    if (pack->with_libc || program->has_packed_libraries || program->needs_systems_libraries ||
        is_redirected(pack, program))
        return true;
    if (program->is_berth)
        return pack->needs_loaders || tree_find(pack, "lib/" LIBGCC_S_SO);
    return (program->traits & BERTH_TRAIT_OPENS_LIBRARIES) &&
           (pack->has_libraries || pack->has_berth);
}

static void add_way_to_berth(const struct pack *pack, struct buffer *note) {
    buffer_add(note, pack->launcher.bytes, pack->launcher.size);
    if (tree_find(pack, SERVICES_PLACE))
        buffer_add_word(note, TAG_SERVICES_PLACE, SERVICES_PLACE);
    if (berth_runtime_setting(pack->app->runtime, "search", "newest"))
        buffer_add_word(note, TAG_CHOOSES_NEWEST, "");
}

static void give_stub(struct pack_entry *entry, void *user) {
    struct stubbing *stubbing = user;
    const struct pack *pack = stubbing->pack;
    struct program *program = entry->program;
    if (!program || !(program->has_stub = needs_stub(pack, program)))
        return;
    char *files = relative_place(entry->place, "");
    char *size = must_format("%llu", (unsigned long long)program->thread_local_size);
    buffer_add_word(&program->note, TAG_FILES, files);
    buffer_add_word(&program->note, TAG_THREAD_LOCAL_SIZE, size);
    if (pack->with_libc)
        buffer_add_word(&program->note, TAG_LINKER, LINKER_PLACE);
    if (is_redirected(pack, program))
        buffer_add_word(&program->note, TAG_REDIRECTS, "");
    if (pack->has_builds)
        buffer_add_word(&program->note, TAG_HAS_BUILDS, "");
    if (!program->is_berth) {
        buffer_add(&program->note, pack->redirects.bytes, pack->redirects.size);
        buffer_add(&program->note, stubbing->search_places->bytes, stubbing->search_places->size);
    }
    buffer_add_word(&program->note, TAG_SEARCH_PLACE, "lib");
    if (pack->has_berth && !program->is_berth)
        add_way_to_berth(pack, &program->note);
    stubbing->has_given = true;
    free(size);
    free(files);
}

void give_stubs(struct pack *pack, const struct buffer *search_places) {
    struct stubbing stubbing = {pack, search_places};
    tree_walk(pack, give_stub, &stubbing);
    if (stubbing.has_given || pack->has_berth)
        take_module(pack, "audit.so", false);
}
