/* The order in which glibc would run the destructors of a context's modules. */
#ifndef BERTH_CONTEXT_DESTRUCTION_ORDER_H
#define BERTH_CONTEXT_DESTRUCTION_ORDER_H

#include "context.h"

/* Rearranges the chain of constructed modules into it. Without memory the chain stays as it is,
 * which is the reverse of their construction. */
void sort_for_destruction(struct context *context);

#endif
