/* A job on an array. */
#include <stddef.h>

void raise_all(double *values, size_t count);

void raise_all(double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] += 1;
}
