/* Checks whether a file or bytes that a loader offers are what the request wants. */
#ifndef BERTH_RESOLVE_CANDIDATE_H
#define BERTH_RESOLVE_CANDIDATE_H

#include "berth.h"
#include "berth_loader.h"
#include "context/context.h"
#include "object/object.h"
#include "resolution.h"

#include <stdbool.h>
#include <stddef.h>

/* Both put an accepted candidate into `out`. For a rejected one they give BERTH_OK too, and leave
 * the reason in `result`. */
berth_status candidate_check_path(const struct context *context, berth_request_kind kind,
                                  bool for_process, const char *path, struct resolution *out,
                                  struct object_result *result);
berth_status candidate_check_bytes(const struct context *context, berth_request_kind kind,
                                   const char *label, const void *bytes, size_t size,
                                   struct resolution *out, struct object_result *result);

#endif
