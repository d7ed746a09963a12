/* What makes a context contained, and the calls that only such a context answers. */
#ifndef BERTH_CONTAIN_CONTAINMENT_H
#define BERTH_CONTAIN_CONTAINMENT_H

#include "berth.h"
#include "context/resource.h"
struct context;

extern const struct resource call_resource;

/* Says why the process can have no contained context, as far as that shows at once. */
berth_status containment_check(void);
/* Gets the process ready for one more, or says why it cannot have any. */
berth_status containment_prepare(void);

/* Makes an empty context contained. After a failure it is ordinary again. */
berth_status containment_begin(struct context *context, const berth_context_options *options);
/* The reverse, for one that has no modules. */
void containment_end(struct context *context);

berth_usage containment_usage(struct context *context);

/* Makes an unload of any context end its own threads, and ends the calls in a contained one. */
berth_status context_prepare_termination(struct context *context);
berth_status context_interrupt(struct context *context);

/* As the end of a process does, for an executable that has run in a contained context. */
void containment_end_program(struct context *context, int code);

#endif
