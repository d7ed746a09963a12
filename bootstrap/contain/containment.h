/* Making a context contained and ordinary again, and the operations that need containment's
 * machinery: usage, terminate and interrupt. */
#ifndef BERTH_CONTAIN_CONTAINMENT_H
#define BERTH_CONTAIN_CONTAINMENT_H

#include "berth.h"
#include "context/resource.h"
struct context;

/* Reinstalls the handlers for crashes at each load, and frees the context's members at the end. */
extern const struct resource member_resource;

/* Fails if the process runs under a sanitizer or valgrind. It changes nothing, and
 * containment_prepare may still find another obstacle. */
berth_status containment_check(void);
/* Gets the process ready for another contained context, or says why it cannot have any. */
berth_status containment_prepare(void);

/* Makes an empty context contained. After a failure it is ordinary again. */
berth_status containment_begin(struct context *context, const berth_context_options *options);
/* Makes a contained context ordinary again. It must have no modules. */
void containment_end(struct context *context);

berth_usage containment_usage(struct context *context);

/* Makes an unload of any context end its own threads, and ends the calls in a contained one. */
berth_status context_prepare_termination(struct context *context);
/* Stops a contained context, and so ends the calls that are in it. */
berth_status context_interrupt(struct context *context);

/* For an executable that has ended in a contained context: stops the context, ends its threads and
 * takes back its resources, as the end of a process does. The resources stay if a thread does, or
 * if the context has a checkpoint. */
void containment_end_program(struct context *context, int code);

#endif
