/* The order in which glibc would run the destructors of a context's modules. */
#ifndef BERTH_CONTEXT_DESTRUCTION_ORDER_H
#define BERTH_CONTEXT_DESTRUCTION_ORDER_H

#include "context.h"

/* Puts the chain of constructed modules into that order. If memory runs out the chain stays as it
 * is, which is the reverse of their construction. */
void sort_for_destruction(struct context *context);

#endif
