/* Infers the preloaded libraries from the order of ld.so's list: the program, the preloaded
 * libraries, and then the others in the order of the program's DT_NEEDED entries. So if one of
 * those others follows a library that the program does not name, or names later, the preloaded
 * libraries reach at least up to that library. */
#include "preloads.h"

#include "libraries.h"
#include "link_maps.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_PRELOADS = 64
};

static struct library_range preloads[MAX_PRELOADS];
static size_t preload_count;

static bool answers_to(const struct link_map *map, const char *name) {
    const char *soname = link_map_string(map, DT_SONAME, 0);
    return strcmp(basename(map->l_name), basename(name)) == 0 ||
           (soname && strcmp(soname, name) == 0);
}

/* The library's place among the program's DT_NEEDED entries, or SIZE_MAX. */
static size_t place_in(const struct link_map *program, const struct link_map *map) {
    const char *name = NULL;
    for (size_t i = 0; (name = link_map_string(program, DT_NEEDED, i)); i++)
        if (answers_to(map, name))
            return i;
    return SIZE_MAX;
}

struct survey {
    const struct link_map *program;
    const struct link_map *map; /* of the library that is visited next */
    size_t names_left;
    size_t last_place; /* of the library before */
    size_t count;
};

/* Visits the libraries in order, until all that the program names have been seen. It leaves out the
 * vDSO, which has no file, and valgrind's libraries, which work by other means than their
 * symbols. */
static int note_library(struct dl_phdr_info *library, size_t size, void *argument) {
    struct survey *survey = argument;
    const struct link_map *map = survey->map;
    (void)size;
    survey->map = map->l_next;
    size_t place = place_in(survey->program, map);
    survey->names_left -= place != SIZE_MAX;
    if (place < survey->last_place)
        preload_count = survey->count;
    survey->last_place = place;
    if (map != survey->program && strchr(map->l_name, '/') && !strstr(map->l_name, "/vgpreload_") &&
        survey->count < MAX_PRELOADS)
        preloads[survey->count++] = library_range_of(library);
    return !survey->names_left || !survey->map;
}

static void find_preloads(void) {
    struct survey survey = {_r_debug.r_map, _r_debug.r_map};
    while (link_map_string(survey.program, DT_NEEDED, survey.names_left))
        survey.names_left++;
    link_maps_iterate(note_library, &survey);
}

bool has_preloads(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_preloads);
    return preload_count > 0;
}

void *preloaded_symbol(const char *name) {
    void *address = has_preloads() ? host_symbol(name, NULL) : NULL;
    for (size_t i = 0; address && i < preload_count; i++)
        if (library_contains(preloads[i], (uintptr_t)address))
            return address;
    return NULL;
}
