/* three_at_once MODULE ARG0 ARG...: runs a program in three contained contexts of this process.
 * They have the folders 0, 1 and 2, and each writes its output to the file `log` there. */
#include <berth.h>

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static berth_runtime *runtime;
static char **words;

static void *run_in(void *folder) {
    char path[16];
    snprintf(path, sizeof path, "%s/log", (char *)folder);
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED, .folder = folder,
                                     .streams = (int[]){-1, log, log}};
    berth_context *context = NULL;
    int code = 0;
    if (berth_context_open_with(runtime, &options, &context) ||
        berth_context_run(context, words[1], (const char **)words + 2, NULL, &code) ||
        berth_context_unload(context, 20000))
        errx(1, "%s: %s", (char *)folder, berth_error());
    if (code)
        errx(1, "%s: the status is %d", (char *)folder, code);
    berth_context_close(context);
    close(log);
    return NULL;
}

int main(int argc, char **argv) {
    static char folders[][2] = {"0", "1", "2"};
    pthread_t threads[3];
    words = argv;
    if (argc < 3 || berth_runtime_open(NULL, &runtime))
        return 2;
    for (int i = 0; i < 3; i++)
        if (pthread_create(&threads[i], NULL, run_in, folders[i]))
            return 2;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
