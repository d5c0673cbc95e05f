// A bounds check ends the nest at the table's last, empty row; the source never looks beyond it.
// TARGETS: x86-64-v3
// OPTIONS:
// OPTIONS: --force
// RUNS: unchecked
#include <cstdio>
#include <stdexcept>
#include <vector>

__attribute__((noinline)) void kernel_sums(const std::vector<std::vector<double>> &rows, size_t width, std::vector<double> &sums) {
  // REMARK: transformed
  for (size_t i = 0; i < sums.size(); i++) {
    double sum = 0;
    for (size_t j = 0; j < width; j++) sum += rows[i].at(j);
    sums[i] = sum;
  }
}

int main() {
  std::vector<std::vector<double>> rows(100, std::vector<double>(100, 0.5));
  rows.emplace_back();
  std::vector<double> sums(1000000);
  try {
    kernel_sums(rows, rows[0].size(), sums);
  } catch (const std::out_of_range &) {
    printf("%g\n", sums[99]);
  }
}
