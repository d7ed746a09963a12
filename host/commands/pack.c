/* berth pack: gathers a new pack, writes it and prints its report; or lists or unpacks an existing
 * one. The work is done in host/pack/. */
#include "pack/pack.h"
#include "app.h"
#include "commands.h"
#include "options.h"
#include "pack/gather.h"
#include "pack/listing.h"
#include "pack/output.h"
#include "report.h"

#include <stdlib.h>
#include <unistd.h>

static int open_existing(const struct options *options) {
    const char *path = options->operands[0];
    bool unpacks = options->given & OPTION_UNPACK;
    unsigned allowed = unpacks ? OPTION_UNPACK | OPTION_OUTPUT : OPTION_LIST | OPTION_JSON;
    if (!path || options->operands[1] || (options->given & ~(allowed | OPTION_TRACE)) ||
        (unpacks && !options->output))
        give_up(EXIT_BERTH, "write berth pack %s PACK",
                unpacks ? "--unpack -o FOLDER" : "--list [--json]");
    if (!unpacks) {
        list_pack(path, options->given & OPTION_JSON);
        return 0;
    }
    struct note note;
    int file = open_pack(path, &note);
    char *output = output_prepare(options->output, true);
    output_unpacked(output, path, file);
    free(output);
    free(note.words);
    close(file);
    return 0;
}

static struct app app;
static struct pack pack = {&app};

/* Keeps the output from replacing an input that is not packed as it is, such as source text, its
 * headers or a loader's archive. */
static void spare_input(const char *path) {
    output_must_spare(&pack, path);
}

int command_pack(const struct options *options) {
    if (options->given & (OPTION_LIST | OPTION_UNPACK))
        return open_existing(options);
    if (!options->output)
        give_up(EXIT_BERTH, "berth pack needs -o FILE or -o FOLDER/, before TARGET");
    bool is_folder = has_suffix(options->output, "/");
    pack.with_libc = options->given & OPTION_WITH_LIBC;
    pack.output = output_prepare(options->output, is_folder);
    app = (struct app){options, spare_input};
    int code = has_conflict(options) ? EXIT_BERTH : app_open(&app, NULL);
    if (code)
        return code;
    berth_context_options context = app_context_options(&app, NULL);
    if (berth_context_open_with(app.runtime, &context, &pack.context) != BERTH_OK)
        give_up(EXIT_BERTH, "%s", berth_error());
    gather(&pack);
    output_pack(&pack, is_folder);
    list_new_pack(&pack, options->given & OPTION_JSON);
    return 0;
}
