/* The variables of any_call.h. */
#include "any_call.h"

#include "base/macros.h"

THREAD_LOCAL struct any_call *next_any_call;

unsigned char vector_width;
