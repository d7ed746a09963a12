/* Judges whose a file is that a recorded run has touched: the program's, the user's or the
 * machine's. Only the program's are packed. A **prefix** is the folder above a program's bin, such
 * as a JDK or a virtual environment. */
#ifndef BERTH_HOST_PACK_OWNERSHIP_H
#define BERTH_HOST_PACK_OWNERSHIP_H
#include "pack.h"
#include "starts.h"

/* Notes the run's prefixes, its inputs and the user's folders. That changes places, so it comes
 * before any file is taken. */
void note_prefixes_and_inputs(struct pack *pack, const struct starts *starts);
/* Marks the start of the run. A file that changes after this is the run's output. */
void ownership_begin_run(void);

/* Why a path from in_real_folder must not be taken; or NULL. */
const char *reason_to_leave(const char *path);
/* The path to tell the user of, which may be a folder above it. The caller frees it. */
char *path_to_report(const char *path);

/* Whether a real folder has the things of many programs, as /usr/share does. */
bool is_shared_folder(const char *path);
/* Whether it is one of the shared folders in which programs look up packages, fonts and the
 * like. */
bool is_collection(const char *path);
/* The uppermost folder of a real path that is one program's; or the path itself. The caller frees
 * it. */
char *data_folder_of(const char *path);

typedef void folder_visitor(struct pack *pack, const char *path);
/* Visits the folders in the root's share, lib and libexec that are called after a program. */
void visit_namesakes(struct pack *pack, const char *name, folder_visitor *visit);
/* Visits the folders with a prefix's settings and helpers, which a short run may never look at. */
void visit_settings_of_prefixes(struct pack *pack, folder_visitor *visit);

#endif
