/* Walks the chain until a loader's candidate is accepted or the search fails. It also implements
 * berth_request, the calls by which a loader offers candidates, declines and asks for folders. */
#include "request.h"

#include "attempts.h"
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/string_set.h"
#include "base/text.h"
#include "berth_loader.h"
#include "candidate.h"
#include "config.h"
#include "container.h"
#include "context/context.h"
#include "context/events.h"
#include "context/frame.h"
#include "elf/file.h"
#include "folders.h"
#include "image/module.h"
#include "installed.h"
#include "library_path.h"
#include "loader.h"
#include "object/object.h"
#include "origin.h"
#include "resolution.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NESTING = 32
};

struct search {
    berth_request public;
    struct search *outer; /* the search on this thread whose loader has caused this one */
    struct context *context;
    const struct query *query;
    struct resolution *result;
    struct loader *loader; /* the one being asked */
    berth_answer answer;
    berth_status status; /* once set, the search is over */
    char *cause;         /* NULL if the attempts tell it */
    /* The folders of RPATH, RUNPATH and LD_LIBRARY_PATH, each listed when it is first asked for. */
    struct list linked[3];
    bool has_linked[3];
};

static THREAD_LOCAL struct search *innermost_search;

/* How the search stands. BERTH_DECLINED means that it goes on. */
static berth_answer standing(const struct search *search) {
    if (search->status)
        return BERTH_FAILED;
    return resolution_is_found(search->result) ? BERTH_FOUND : BERTH_DECLINED;
}

/* Ends the search with this thread's error. */
static berth_answer stop(struct search *search, berth_status status) {
    if (!search->status) {
        search->cause = strdup(berth_error());
        search->status = search->cause ? status : BERTH_LIMIT;
    }
    return BERTH_FAILED;
}

static berth_answer stop_for_loader(struct search *search, const char *reason) {
    return stop(search, fail(BERTH_LOADER_FAILED, "%sloader %s failed: %s", search->loader->origin,
                             search->loader->name, reason));
}

static const char *asker(const struct search *search) {
    return search->loader ? search->loader->name : "host";
}

/* Records the verdict on a candidate. A damaged one ends the search, since the next would be some
 * other library of that name. */
static berth_answer judge(struct search *search, berth_status status, const char *path,
                          const char *rule, const struct object_result *verdict) {
    struct resolution *result = search->result;
    if (status)
        return stop(search, status);
    if (resolution_is_found(result)) {
        result->loader = strdup(asker(search));
        result->rule = strdup(rule ? rule : "");
        result->by_system = search->loader && search->loader->is_system;
        return result->loader && result->rule ? BERTH_FOUND : stop(search, fail_memory());
    }
    result->saw_a_file |= !verdict->absent;
    if (!attempts_add(result, asker(search), path, verdict->reason))
        return stop(search, fail_memory());
    if (verdict->verdict == ELF_DAMAGED)
        search->status = BERTH_BAD_MODULE;
    return standing(search);
}

static berth_answer offer_as(struct search *search, berth_request_kind kind, const char *given,
                             const char *rule) {
    if (standing(search) != BERTH_DECLINED)
        return standing(search);
    if (!given || !*given)
        return stop_for_loader(search, "it offered no path");
    char *path = config_absolute_path(NULL, given);
    if (!path)
        return stop(search, fail_system("cannot make %s absolute", given));
    berth_answer answer = BERTH_DECLINED;
    if (kind != search->query->kind || !string_set_has(&search->result->tried, path)) {
        struct object_result verdict;
        runtime_tell(search->context->runtime, search->context, BERTH_EVENT_INPUT, path, 0);
        berth_status status = candidate_check_path(
            search->context, kind, search->query->for_process, path, search->result, &verdict);
        answer = judge(search, status, path, rule, &verdict);
    }
    free(path);
    return answer;
}

static berth_answer offer_path(berth_request *request, const char *path, const char *rule) {
    struct search *search = (struct search *)request;
    return offer_as(search, search->query->kind, path, rule);
}

static berth_answer offer_bytes(berth_request *request, const char *label, const void *bytes,
                                size_t size, const char *rule) {
    struct search *search = (struct search *)request;
    struct object_result verdict;
    if (standing(search) != BERTH_DECLINED)
        return standing(search);
    if (!bytes)
        return stop_for_loader(search, "it offered no bytes");
    label = label && *label ? label : request->name;
    berth_status status = candidate_check_bytes(search->context, search->query->kind, label, bytes,
                                                size, search->result, &verdict);
    return judge(search, status, label, rule, &verdict);
}

static berth_answer claim(berth_request *request, const char *path, const char *rule) {
    struct search *search = (struct search *)request;
    if (standing(search) != BERTH_DECLINED)
        return standing(search);
    const berth_loader *functions = &search->loader->functions;
    bool is_library =
        search->query->kind == BERTH_REQUEST_LIBRARY && functions->load && functions->symbol;
    if (!is_library && (search->query->kind != BERTH_REQUEST_PROGRAM || !functions->run))
        return stop_for_loader(search, "it claimed what is no program, or has no run function");
    if (is_library && !search->query->by_host)
        return request->decline(request, "%s is not native, so only the host can load it", path);
    berth_answer answer = offer_as(search, BERTH_REQUEST_FILE, path, rule);
    lock();
    if (answer == BERTH_FOUND && loader_take_locked(search->loader))
        search->result->runner = search->loader;
    unlock();
    return answer;
}

static void walk_chain(struct search *search);
static struct search search_new(struct context *context, const struct query *query,
                                struct resolution *result);

static berth_answer forward(berth_request *request, const char *name) {
    struct search *search = (struct search *)request;
    if (standing(search) != BERTH_DECLINED)
        return standing(search);
    if (!name || !*name)
        return stop_for_loader(search, "it forwarded to no name");
    struct query query = {name, search->query->requester, search->query->kind,
                          .for_process = search->query->for_process,
                          .by_host = search->query->by_host};
    struct search inner = search_new(search->context, &query, search->result);
    walk_chain(&inner);
    if (search->status) { /* the inner search has found that it goes in a circle */
        free(inner.cause);
    } else {
        search->status = inner.status;
        search->cause = inner.cause;
    }
    search->result->by_system = false;
    return standing(search);
}

static berth_answer PRINTF(2, 3) decline(berth_request *request, const char *format, ...) {
    struct search *search = (struct search *)request;
    char *reason = NULL;
    va_list arguments;
    va_start(arguments, format);
    text_replace(&reason, format, arguments);
    va_end(arguments);
    if (!reason || !attempts_add(search->result, asker(search), NULL, reason))
        stop(search, fail_memory());
    free(reason);
    return BERTH_DECLINED;
}

/* Whether a loader's reason quotes errno for a lack of descriptors or memory. That is reported as a
 * limit of the process, and not as the loader's failure. */
static bool quotes_limit(const char *reason, int error) {
    return (error == EMFILE || error == ENFILE || error == ENOMEM) &&
           strstr(reason, strerror(error));
}

static berth_answer PRINTF(2, 3) fail_request(berth_request *request, const char *format, ...) {
    struct search *search = (struct search *)request;
    int error = errno;
    char *reason = NULL;
    va_list arguments;
    va_start(arguments, format);
    text_replace(&reason, format, arguments);
    va_end(arguments);
    bool at_limit = reason && quotes_limit(reason, error);
    errno = error;
    if (at_limit)
        stop(search, fail_system("loader %s failed: %s", search->loader->name, reason));
    else
        stop_for_loader(search, reason ? reason : "out of memory");
    free(reason);
    return BERTH_FAILED;
}

static const char *own_headers(struct search *search) {
    errno = ENOENT;
    const char *folder = headers_folder();
    if (!folder && is_failure_to_look(errno))
        stop(search, fail_system("cannot look for berth's headers"));
    return folder;
}

static const char *folder_at(berth_request *request, berth_folders which, size_t index) {
    struct search *search = (struct search *)request;
    if (which == BERTH_FOLDERS_HEADERS)
        return index ? NULL : own_headers(search);
    if (which == BERTH_FOLDERS_SEARCH || which > BERTH_FOLDERS_LIBRARY_PATH)
        return which == BERTH_FOLDERS_SEARCH ? search_folder(search->context, index) : NULL;
    size_t slot = which == BERTH_FOLDERS_LIBRARY_PATH ? 2 : which == BERTH_FOLDERS_RUNPATH;
    struct list *folders = &search->linked[slot];
    if (!search->has_linked[slot] &&
        !(which == BERTH_FOLDERS_LIBRARY_PATH
              ? list_library_path(search->context, search->query->requester, folders)
              : list_linked_folders(search->query->requester, which, folders)))
        stop(search, fail_memory());
    search->has_linked[slot] = true;
    return index < folders->count ? folders->items[index] : NULL;
}

static void depend(berth_request *request, const char *path) {
    const struct context *context = ((struct search *)request)->context;
    if (path)
        runtime_tell(context->runtime, context, BERTH_EVENT_INPUT, path, 0);
}

static void notice(berth_request *request, const char *text) {
    const struct context *context = ((struct search *)request)->context;
    if (text)
        runtime_tell(context->runtime, context, BERTH_EVENT_NOTICE, text, 0);
}

static struct search search_new(struct context *context, const struct query *query,
                                struct resolution *result) {
    return (struct search){.public = {sizeof(berth_request), query->name,
                                      query->requester ? module_path(query->requester) : NULL,
                                      context->name, context->id, query->kind, offer_path,
                                      offer_bytes, claim, forward, decline, fail_request, folder_at,
                                      depend, notice},
                           .outer = innermost_search,
                           .context = context,
                           .query = query,
                           .result = result};
}

static void call_loader(void *argument) {
    struct search *search = argument;
    const struct loader *loader = search->loader;
    const struct query *query = search->query;
    if (!query->bytes)
        search->answer = loader->functions.resolve(loader->state, &search->public);
    else if (loader->functions.translate)
        search->answer =
            loader->functions.translate(loader->state, &search->public, query->bytes, query->size);
}

static void ask_loader(struct search *search) {
    berth_status woken =
        search->loader->opened ? BERTH_OK : loader_wake(search->loader, &search->public);
    search->answer = BERTH_DECLINED;
    if (woken && woken != BERTH_NOT_FOUND)
        stop(search, woken);
    if (woken)
        return;
    if (!guarded(search->context, call_loader, search))
        stop_for_loader(search, "it called exit()");
    else if (search->answer == BERTH_FOUND && standing(search) == BERTH_DECLINED)
        stop_for_loader(search, "it answered found, but no candidate was accepted");
    else if (search->answer != BERTH_FOUND && search->answer != BERTH_DECLINED && !search->status)
        stop_for_loader(search, "it gave no reason");
}

/* A loader can start a search of its own through forward, dlopen or libberth, in this context or a
 * new one. This fails a search that repeats an outer one's name, or that nests too deeply. The
 * search that the loader was serving fails too, whatever the loader makes of the answer. */
static bool goes_in_a_circle(struct search *search) {
    unsigned depth = 0;
    for (struct search *outer = search->outer; outer; outer = outer->outer) {
        bool same = outer->context->runtime == search->context->runtime &&
                    strcmp(outer->query->name, search->query->name) == 0 && !search->query->bytes;
        if (!same && ++depth < MAX_NESTING)
            continue;
        const struct loader *loader = search->outer->loader;
        error_set(same ? "%sloader %s asks for %s, the name that is being resolved"
                       : "%sloader %s asks for %s, over the limit of 32 requests within requests",
                  loader->origin, loader->name, search->query->name);
        stop(search->outer, BERTH_LOADER_FAILED);
        stop(search, BERTH_LOADER_FAILED);
        return true;
    }
    return false;
}

static void walk_chain(struct search *search) {
    if (goes_in_a_circle(search))
        return;
    innermost_search = search;
    for (int64_t rank = INT64_MIN;
         standing(search) == BERTH_DECLINED &&
         (search->loader = container_next(search->context->runtime, rank));) {
        rank = search->loader->rank;
        if (search->loader->is_system || !search->query->only_system)
            ask_loader(search);
        loader_release(search->loader);
    }
    innermost_search = search->outer;
    for (size_t i = 0; i < COUNT(search->linked); i++)
        list_free_with_items(&search->linked[i]);
}

/* A rejected file counts as a bad module if it was asked for directly or by its path. A dependency
 * by name is merely not found. */
static berth_status status_for_nothing(const struct search *search) {
    const struct query *query = search->query;
    bool wanted_itself = !query->requester || strchr(query->name, '/');
    return search->result->saw_a_file && wanted_itself ? BERTH_BAD_MODULE : BERTH_NOT_FOUND;
}

berth_status resolve(struct context *context, const struct query *query, struct resolution *out) {
    uint64_t start = trace_start(context->runtime);
    struct search search = search_new(context, query, out);
    if (query->bytes)
        offer_bytes(&search.public, query->name, query->bytes, query->size, "bytes");
    if (standing(&search) == BERTH_DECLINED)
        walk_chain(&search);
    if (standing(&search) == BERTH_FOUND) {
        const char *path = out->object ? out->object->path : out->path;
        trace(context->runtime, context, start, "resolve %s: %s (%s: %s)", query->name,
              path ? path : "bytes", out->loader, out->rule);
        return BERTH_OK;
    }
    trace(context->runtime, context, start, "resolve %s: failed", query->name);
    berth_status status =
        attempts_fail(context, query, out,
                      search.status ? search.status : status_for_nothing(&search), search.cause);
    free(search.cause);
    return status;
}
