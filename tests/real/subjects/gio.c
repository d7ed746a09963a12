/* Real work for GLib's GIO: it monitors a folder, and reads a file asynchronously. */
#include "../../api/probe.h"

#include <gio/gio.h>

static void take_contents(GObject *file, GAsyncResult *result, gpointer hash) {
    char *text = NULL;
    gboolean is_read = g_file_load_contents_finish(G_FILE(file), result, &text, NULL, NULL, NULL);
    *(int *)hash = is_read ? (int)(g_str_hash(text) % 100000) + 1 : 0;
}

/* The read goes through a pool of threads, and the monitor starts a worker that never ends. */
EXPORT(work) {
    int hash = -1;
    g_file_monitor_directory(g_file_new_for_path("/usr"), G_FILE_MONITOR_NONE, NULL, NULL);
    g_file_load_contents_async(g_file_new_for_path("/etc/passwd"), NULL, take_contents, &hash);
    while (hash < 0)
        g_main_context_iteration(NULL, TRUE);
    return hash;
}
