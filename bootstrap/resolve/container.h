/* The container: the chain of loaders, and the requests that go along it. */
#ifndef BERTH_CONTAINER_H
#define BERTH_CONTAINER_H

#include "berth_loader.h"
#include "context/context.h"

struct loader {
    char *name;
    char *origin; /* "FILE:LINE: " of its section, or "" */
    berth_loader functions;
    void *state;
    struct list strings;   /* what its setup has handed out */
    struct context *owner; /* the context whose code it is, or NULL */
    bool is_system;        /* finds what ld.so would */
    atomic_bool opened;    /* false for the managed loader until a program needs it */
    pthread_mutex_t opening;
    int64_t rank;        /* its place in the chain */
    unsigned references; /* the chain's, and one for each use */
};

/* container.c */
berth_status container_open(berth_runtime *runtime);
void container_close(berth_runtime *runtime);
berth_status container_add(berth_runtime *runtime, struct context *owner, const char *name,
                           const berth_loader *descriptor, const char *const *keys, uint32_t flags);
/* Removes the loaders that the context has added. */
void container_withdraw(struct context *context);
/* The first loader after that rank, for the caller to release; or NULL. */
struct loader *container_next(berth_runtime *runtime, int64_t rank);
/* A use keeps the loader open, and holds its owner. */
bool loader_take_locked(struct loader *loader);
void loader_release(struct loader *loader);

/* loader.c */
struct loader *loader_new(const char *name);
void loader_free(struct loader *loader);
/* Opens the loader that a [loader NAME] section, or a built-in's bare name, describes. */
berth_status loader_open_configured(struct loader *loader, const berth_runtime *runtime);
berth_status loader_open_given(struct loader *loader, const berth_loader *descriptor,
                               const char *const *keys);
/* Opens the managed loader if the request is for it. BERTH_NOT_FOUND if it is not. */
berth_status loader_wake(struct loader *loader, const berth_request *request);
extern const char *const builtin_loader_names[];

/* loader_setup.c. Calls the loader's `open` with the keys of a section. */
berth_status loader_set_up(struct loader *loader, const struct config *config, const char *section);

/* request.c */
struct query {
    const char *name;
    const struct module *requester;
    berth_request_kind kind;
    const void *bytes; /* from the host, or NULL */
    size_t size;
};

/* What the chain came to. One of object, script, runner and (for files) path or bytes is set. */
struct resolution {
    struct object *object; /* accepted; see object_open */
    char *script;          /* its first line, after "#!" */
    struct loader *runner; /* has claimed the program */
    char *path;            /* of all but an object */
    void *bytes;
    size_t size;

    char *loader;
    char *rule;
    bool by_system;
    bool saw_a_file;      /* a candidate existed, and was passed over */
    struct list attempts; /* of berth_attempt */
};

/* The message of a failure names the chain of requesters and every attempt. */
berth_status resolve(struct context *context, const struct query *query, struct resolution *out);
void resolution_free(struct resolution *resolution);

/* candidate.c. Each leaves the reason for a rejection in `result`. */
berth_status candidate_check_path(const struct context *context, berth_request_kind kind,
                                  const char *path, struct resolution *out,
                                  struct object_result *result);
berth_status candidate_check_bytes(const struct context *context, berth_request_kind kind,
                                   const char *label, const void *bytes, size_t size,
                                   struct resolution *out, struct object_result *result);
bool resolution_is_found(const struct resolution *resolution);

/* attempts.c */
bool attempts_add(struct list *attempts, const char *loader, const char *path, const char *reason);
bool attempts_have_path(const struct list *attempts, const char *path);
/* Sets the message for a search that has failed; `cause` is NULL if it found nothing. */
berth_status attempts_fail(const struct context *context, const struct query *query,
                           const struct resolution *resolution, berth_status status,
                           const char *cause);

/* headers.c. NULL if they lie apart from the library, as in a system's own folders. */
const char *headers_folder(void);

/* origin.c */
/* Expands $ORIGIN, $LIB and $PLATFORM in the first `length` bytes of `text`. */
char *expand_origin(const struct module *module, const char *text, size_t length);
bool list_linked_folders(const struct module *requester, berth_folders which, struct list *out);

#endif
