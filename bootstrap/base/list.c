/* A list is an array on the heap, which about doubles when it is full. Searches are linear. */
#include "list.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

bool list_reserve(struct list *list, size_t extra) {
    if (list->count + extra <= list->capacity)
        return true;
    size_t capacity = list->capacity * 2 + extra + 2;
    void **items = reallocarray(list->items, capacity, sizeof *items);
    if (!items)
        return false;
    list->items = items;
    list->capacity = capacity;
    return true;
}

bool list_push(struct list *list, void *item) {
    if (!list_reserve(list, 1))
        return false;
    list->items[list->count++] = item;
    return true;
}

bool list_push_owned(struct list *list, void *item) {
    if (item && list_push(list, item))
        return true;
    free(item);
    return false;
}

bool list_push_once(struct list *list, void *item) {
    return list_has(list, item) || list_push(list, item);
}

bool list_push_all(struct list *list, const struct list *more) {
    if (!list_reserve(list, more->count))
        return false;
    for (size_t i = 0; i < more->count; i++)
        list->items[list->count++] = more->items[i];
    return true;
}

size_t list_position(const struct list *list, const void *item) {
    size_t position = 0;
    while (position < list->count && list->items[position] != item)
        position++;
    return position;
}

bool list_has(const struct list *list, const void *item) {
    return list_position(list, item) < list->count;
}

void list_remove(struct list *list, const void *item) {
    for (size_t i = list->count; i--;)
        if (list->items[i] == item) {
            list->count--;
            memmove(list->items + i, list->items + i + 1, (list->count - i) * sizeof(void *));
            return;
        }
}

void *list_pop(struct list *list) {
    return list->count ? list->items[--list->count] : NULL;
}

void list_free(struct list *list) {
    free(list->items);
    *list = (struct list){0};
}

void list_free_with_items(struct list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    list_free(list);
}
