// The textbook product over flat arrays. REAL is the element type; OUTER, MIDDLE and INNER are i, j and k in any order.
#define PASTE(left, right) left##right
#define LOOP(index) for (int index = 0; index < PASTE(count_, index); index++)

void product(int count_i, int count_j, int count_k, const REAL *a, const REAL *b, REAL *c) {
  LOOP(OUTER)
    LOOP(MIDDLE)
      LOOP(INNER)
        c[i * count_j + j] += a[i * count_k + k] * b[k * count_j + j];
}
