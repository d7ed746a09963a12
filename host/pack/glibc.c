/* Takes glibc's libraries, its modules for names and character sets, and the locale C.UTF-8. The
 * packed libc is patched to read the variables of format.h in place of GCONV_PATH and LOCPATH. */
#include "glibc.h"

#include "app_folder.h"
#include "excludes.h"
#include "libraries.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A program may ask for any of these later, and the system's would not match the packed linker. */
static const char libraries[][24] = {LD_SO,      LIBM_SO,    LIBDL_SO,     LIBPTHREAD_SO,
                                     LIBRT_SO,   LIBUTIL_SO, LIBRESOLV_SO, LIBANL_SO,
                                     LIBMVEC_SO, LIBNSL_SO,  LIBGCC_S_SO};

static void rename_variable(struct pack_entry *libc, const char *usual, const char *own) {
    char *at = memmem(libc->bytes, libc->size, usual, strlen(usual) + 1);
    if (!at)
        give_up(EXIT_BERTH, "cannot pack %s: it does not read %s as glibc does", libc->source,
                usual);
    for (; at; at = memmem(at, libc->size - (size_t)(at - libc->bytes), usual, strlen(usual) + 1))
        stpcpy(at, own);
}

/* Takes the files below a folder that match, to the same paths below a place. */
static void take_matches(struct pack *pack, const char *folder, const char *pattern,
                         const char *place) {
    glob_t found = {0};
    char *whole = must_format("%s/%s", folder, pattern);
    glob(whole, GLOB_BRACE | GLOB_MARK, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (!has_suffix(path, "/") && !is_excluded(pack, basename(path), path))
            tree_add_file(pack, must_format("%s/%s", place, path_below(path, folder)), path)
                ->is_examined = true;
    }
    globfree(&found);
    free(whole);
}

static void take_name_services(struct pack *pack, const char *folder) {
    glob_t found = {0};
    char *pattern = must_format("%s/libnss_*.so.2", folder);
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!is_excluded(pack, basename(found.gl_pathv[i]), found.gl_pathv[i]))
            take_library(pack, basename(found.gl_pathv[i]), false);
    globfree(&found);
    free(pattern);
}

/* gconv-modules.cache is not taken. Given a path for character sets, glibc reads the lists of
 * modules and not that cache. */
void take_glibc(struct pack *pack) {
    struct pack_entry *libc = take_library(pack, LIBC_SO, true);
    char *real = real_path(libc->source);
    char *folder = folder_of_path(real);
    char *sets = must_format("%s/gconv", folder);
    struct buffer bytes = read_whole(real);
    tree_add_bytes(pack, must(strdup(libc->place)), real, bytes.bytes, bytes.size);
    rename_variable(libc, "GCONV_PATH", CHARACTER_SETS_VARIABLE);
    rename_variable(libc, "LOCPATH", LOCALES_VARIABLE);
    for (size_t i = 0; i < COUNT(libraries); i++)
        take_library(pack, libraries[i], false);
    take_name_services(pack, folder);
    take_matches(pack, sets, "{*.so,gconv-modules,gconv-modules.d/*}", CHARACTER_SETS_PLACE);
    take_matches(pack, "/usr/lib/locale", "C.{utf8,UTF-8}/{*,*/*}", LOCALES_PLACE);
    free(bytes.bytes);
    free(sets);
    free(folder);
    free(real);
}
