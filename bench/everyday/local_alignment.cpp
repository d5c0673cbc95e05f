// Smith-Waterman scores in a flat table, with the best one kept.
#include "harness.h"
#include <algorithm>
#include <string>
#include <vector>

__attribute__((noinline)) int align(const std::string &a, const std::string &b, std::vector<int> &table) {
  const size_t width = b.size() + 1;
  int best = 0;
  for (size_t i = 1; i <= a.size(); ++i)
    for (size_t j = 1; j <= b.size(); ++j) {
      int diagonal = table[(i - 1) * width + j - 1] + (a[i - 1] == b[j - 1] ? 2 : -1);
      int score = std::max({0, diagonal, table[(i - 1) * width + j] - 1, table[i * width + j - 1] - 1});
      table[i * width + j] = score;
      best = std::max(best, score);
    }
  return best;
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  size_t n = pick(small, 53, 6000);
  uint64_t seed = 1;
  std::string a(n, 'A'), b(n + 7, 'A');
  for (std::string *text : {&a, &b})
    for (char &letter : *text) letter += next_random(&seed) % 4;
  std::vector<int> table((n + 1) * (n + 8));
  double start = now();
  table[0] = align(a, b, table);
  double seconds = now() - start;
  report(hash_bytes(HASH_INIT, table.data(), sizeof(int) * table.size()), seconds);
}
