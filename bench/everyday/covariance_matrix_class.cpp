// Covariance of the columns of a matrix class, mirrored into both triangles.
#include "harness.h"
#include <vector>

class Matrix {
  size_t rows_, columns_;
  std::vector<double> cells_;

public:
  Matrix(size_t rows, size_t columns) : rows_(rows), columns_(columns), cells_(rows * columns) {}
  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  double &operator()(size_t i, size_t j) { return cells_.at(i * columns_ + j); }
};

__attribute__((noinline)) void covariance(Matrix &x, const std::vector<double> &mean, Matrix &out) {
  for (size_t a = 0; a < x.columns(); ++a)
    for (size_t b = a; b < x.columns(); ++b) {
      double sum = 0;
      for (size_t r = 0; r < x.rows(); ++r) sum += (x(r, a) - mean[a]) * (x(r, b) - mean[b]);
      out(a, b) = out(b, a) = sum / (x.rows() - 1);
    }
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  size_t rows = pick(small, 45, 1500), n = pick(small, 27, 500);
  Matrix x(rows, n), out(n, n);
  std::vector<double> mean(n);
  fill_f64(&x(0, 0), rows * n, 1), fill_f64(mean.data(), n, 2);
  double start = now();
  covariance(x, mean, out);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, &out(0, 0), sizeof(double) * n * n), seconds);
}
