// The same product by OpenBLAS, which names on standard error the kernel that it chose.
#include <cblas.h>
#include <stdio.h>

__attribute__((constructor)) static void name_kernel(void) { fputs(openblas_get_corename(), stderr); }

void product(int rows, int columns, int depth, const REAL *a, const REAL *b, REAL *c) {
  _Generic(*c, float: cblas_sgemm, double: cblas_dgemm)(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, depth,
                                                        1, a, depth, b, columns, 1, c, columns);
}
