/* Changing a list that berth's lock guards. Each function takes the lock itself. */
#ifndef BERTH_BASE_LOCKED_LIST_H
#define BERTH_BASE_LOCKED_LIST_H

#include "list.h"

#include <stdbool.h>

bool locked_push(struct list *list, void *item);
bool locked_push_once(struct list *list, void *item);
/* As list_push_owned. */
bool locked_push_owned(struct list *list, void *item);
/* False if the item was not there. */
bool locked_remove(struct list *list, const void *item);
/* Takes the last item. False once the list is empty, which then has no memory either. */
bool locked_pop(struct list *list, void **item);

#endif
