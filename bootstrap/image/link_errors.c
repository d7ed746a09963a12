/* Turns dlerror's text into berth's message and status, with each image's name replaced by its
 * module's path. It also checks beforehand for one mismatch that would crash glibc. */
#include "link_errors.h"

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/complaints.h"
#include "image.h"
#include "module.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* glibc does not check that a thread-local import finds a thread-local definition, and divides by
 * zero if the defining library has no TLS at all. */
static berth_status check_thread_local(const struct link_job *job, const struct module *module,
                                       size_t index) {
    const struct elf *elf = module_elf(module);
    const char *name = elf_symbol_name(elf, elf_symbol(elf, index));
    for (size_t i = 0; i < job->scope.count; i++) {
        const struct module *other = job->scope.items[i];
        const Elf64_Sym *found =
            other->sharing == BERTH_MODULE_PRIVATE
                ? elf_find(module_elf(other), name, elf_symbol_version(elf, index))
                : NULL;
        if (found && ELF64_ST_TYPE(found->st_info) != STT_TLS)
            return fail(BERTH_BAD_MODULE,
                        "cannot load %s: it needs %s to be thread-local, and in %s it is not",
                        path_for_people(module_path(module)), name,
                        path_for_people(module_path(other)));
        if (found)
            break;
    }
    return BERTH_OK;
}

berth_status link_check_thread_locals(const struct link_job *job) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < job->fresh.count && !status; i++) {
        const struct elf *elf = module_elf(job->fresh.items[i]);
        const Elf64_Sym *symbols = elf->tables[ELF_SYMBOLS].data;
        for (size_t n = 1; elf->imports_tls && n < elf->symbol_count && !status; n++)
            if (symbols[n].st_shndx == SHN_UNDEF && ELF64_ST_TYPE(symbols[n].st_info) == STT_TLS)
                status = check_thread_local(job, job->fresh.items[i], n);
    }
    return status;
}

/* The image whose name `text` begins with, or NULL. Names end in a number, so a match that a digit
 * follows is none. */
static const struct image *image_at(const struct image_set *set, const char *text) {
    for (size_t i = 0; i < set->count; i++) {
        const char *name = set->images[i].name;
        if (starts_with(text, name) && (text[strlen(name)] < '0' || text[strlen(name)] > '9'))
            return &set->images[i];
    }
    return NULL;
}

static void add_with_real_names(struct text *text, const struct image_set *set, const char *from) {
    while (*from) {
        const struct image *image = image_at(set, from);
        const struct module *module =
            image && image->module ? image->module : set->images[0].module;
        size_t length = image ? strlen(image->name) : 1 + strcspn(from + 1, "/");
        if (image)
            text_add(text, "%s", path_for_people(module_path(module)));
        else
            text_add(text, "%.*s", (int)length, from);
        from += length;
    }
}

static berth_status add_cause(struct text *text, const struct image_set *set,
                              const struct module *culprit, const char *cause, int error) {
    if (complaint_kind(cause) == COMPLAINT_NO_STATIC_TLS) {
        text_add(text,
                 "it needs %llu bytes of static (initial-exec) TLS, more than the process has left"
                 "\nrebuild it with -ftls-model=global-dynamic, load it once for all contexts with "
                 "[search] share,\nor start the host with "
                 "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=BYTES",
                 (unsigned long long)module_elf(culprit)->tls_size);
        return BERTH_BAD_MODULE;
    }
    add_with_real_names(text, set, cause);
    errno = complaint_kind(cause) == COMPLAINT_NO_MEMORY ? ENOMEM : error;
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
        return BERTH_LIMIT;
    return errno && strstr(cause, strerror(errno)) ? BERTH_SYSTEM : BERTH_BAD_MODULE;
}

berth_status link_explain_failure(const struct link_job *job, const struct image_set *set,
                                  const char *complaint, struct link_failure *failure) {
    int error = errno; /* dlerror has set it, if the system was the cause */
    const struct image *image = image_at(set, complaint);
    const struct module *culprit = image && image->module ? image->module : job->fresh.items[0];
    if (image)
        complaint += strlen(image->name) + strspn(complaint + strlen(image->name), ": ");
    free(failure->words);
    *failure = (struct link_failure){0};
    if (complaint_kind(complaint) == COMPLAINT_UNDEFINED_SYMBOL &&
        (failure->words = strdup(complaint)))
        failure->culprit = culprit;
    struct text text = {0};
    text_add(&text, "cannot load ");
    module_add_chain(&text, culprit->object->path, culprit->requester);
    text_add(&text, ": ");
    berth_status status = add_cause(&text, set, culprit, complaint, error);
    error = errno;
    char *message = text_finish(&text);
    errno = error;
    if (!message)
        return fail_memory();
    status = status == BERTH_LIMIT ? fail_system("%s", message) : fail(status, "%s", message);
    free(message);
    return status;
}
