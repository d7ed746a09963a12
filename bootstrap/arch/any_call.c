/* Defines the variables that each processor's pass_any_call reads. That is in trampolines.S. */
#include "any_call.h"

#include "base/macros.h"

THREAD_LOCAL struct any_call *next_any_call;

unsigned char vector_width;
