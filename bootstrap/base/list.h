/* A growing list of pointers. A zeroed one is empty. */
#ifndef BERTH_BASE_LIST_H
#define BERTH_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct list {
    void **items;
    size_t count;
    size_t capacity;
};

/* Makes room, so that the next `extra` pushes cannot fail. */
bool list_reserve(struct list *list, size_t extra);
bool list_push(struct list *list, void *item);
/* Pushes a malloc'd item. It is freed if the push fails; NULL counts as a failure. */
bool list_push_owned(struct list *list, void *item);
/* Pushes the item unless the list has it already. */
bool list_push_once(struct list *list, void *item);
bool list_push_all(struct list *list, const struct list *more);
/* Where the item first is; the list's count if it is not there. */
size_t list_position(const struct list *list, const void *item);
bool list_has(const struct list *list, const void *item);
/* Removes the item's last occurrence, if any, and keeps the order of the rest. */
void list_remove(struct list *list, const void *item);
void *list_pop(struct list *list);
void list_free(struct list *list);
void list_free_with_items(struct list *list);

#endif
