/* The state service of berth_app.h: a store of bytes by key. The store outlives contexts. It
 * outlives its runtime too, if another runtime names that one as its predecessor. */
#ifndef BERTH_SERVICES_STATE_H
#define BERTH_SERVICES_STATE_H

#include "berth_app.h"

struct state_store;

extern const berth_state_service state_service;
/* Another reference to `store`, or a new store for NULL. */
struct state_store *state_store_share(struct state_store *store);
void state_store_release(struct state_store *store);

#endif
