/* Real work for OpenBLAS: it multiplies two matrices on three threads. */
#include "../../api/probe.h"

#include <stdlib.h>

enum {
    SIDE = 300,
    ROW_MAJOR = 101,
    AS_IT_IS = 111
};

void openblas_set_num_threads(int count);
void cblas_dgemm(int order, int turn_a, int turn_b, int m, int n, int k, double alpha,
                 const double *a, int a_step, const double *b, int b_step, double beta, double *c,
                 int c_step);

static double *matrix;

EXPORT(work) {
    size_t cells = (size_t)SIDE * SIDE;
    matrix = calloc(2 * cells, sizeof *matrix);
    for (size_t i = 0; i < cells; i++)
        matrix[i] = (double)(i % 7);
    openblas_set_num_threads(3);
    cblas_dgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, SIDE, SIDE, SIDE, 1, matrix, SIDE, matrix, SIDE, 0,
                matrix + cells, SIDE);
    return (int)(matrix[cells] + matrix[2 * cells - 1]);
}
