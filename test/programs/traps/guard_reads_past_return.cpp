// Row sums that return after a given row; the source never looks at rows beyond it.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include <cstdio>
#include <vector>
using Row = std::vector<double>;

__attribute__((noinline)) bool kernel_sums(const std::vector<Row> &rows, size_t last, Row &sums) {
  // REMARK: transformed
  for (size_t i = 0; i < sums.size(); i++) {
    double sum = 0;
    for (double x : rows[i]) sum += x;
    sums[i] = sum;
    if (i == last) return true;
  }
  return false;
}

int main() {
  std::vector<Row> rows(100, Row(100, 0.5));
  Row sums(1000000);
  bool stopped = kernel_sums(rows, rows.size() - 1, sums);
  printf("%d %g\n", stopped, sums[99]);
}
