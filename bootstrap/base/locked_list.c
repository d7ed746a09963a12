/* Wraps the functions of list.c in lock() and unlock(). */
#include "locked_list.h"

#include "list.h"
#include "lock.h"

static bool with_lock(bool (*push)(struct list *, void *), struct list *list, void *item) {
    lock();
    bool pushed = push(list, item);
    unlock();
    return pushed;
}

bool locked_push(struct list *list, void *item) {
    return with_lock(list_push, list, item);
}

bool locked_push_once(struct list *list, void *item) {
    return with_lock(list_push_once, list, item);
}

bool locked_push_owned(struct list *list, void *item) {
    return with_lock(list_push_owned, list, item);
}

bool locked_remove(struct list *list, const void *item) {
    lock();
    size_t before = list->count;
    list_remove(list, item);
    bool removed = list->count < before;
    unlock();
    return removed;
}

bool locked_pop(struct list *list, void **item) {
    lock();
    bool has_one = list->count;
    *item = list_pop(list);
    if (!has_one)
        list_free(list);
    unlock();
    return has_one;
}
