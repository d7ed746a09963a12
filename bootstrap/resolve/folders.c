/* A context's own folders are a resource that outlasts a reset. The list only grows, so a folder's
 * name stays valid without the lock. */
#include "folders.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "context/context.h"
#include "context/resource.h"
#include "context/runtime.h"

static struct list *folders_of(const struct context *context) {
    return resource_state(context, &folder_resource);
}

berth_status context_add_folder(struct context *context, const char *folder) {
    return locked_push_owned(resource_use(context, &folder_resource),
                             context_absolute_path(context->opener, folder))
               ? BERTH_OK
               : fail_system("cannot add the folder %s", folder);
}

bool context_has_own_folders(const struct context *context) {
    lock();
    bool has_some = folders_of(context)->count;
    unlock();
    return has_some;
}

const char *search_folder(const struct context *context, size_t index) {
    const struct list *common = &context->runtime->folders;
    lock();
    size_t own = folders_of(context)->count;
    const char *folder = index < own ? folders_of(context)->items[index] : NULL;
    unlock();
    return folder || index - own >= common->count ? folder : common->items[index - own];
}

static void free_folders(struct context *context) {
    list_free_with_items(folders_of(context));
}

const struct resource folder_resource = {RESOURCE_STATE(struct list), .free = free_folders,
                                         .reset = resource_keep_state};
