// All-pairs shortest paths over a vector of vectors, with a conditional store.
#include "harness.h"
#include <vector>

__attribute__((noinline)) void relax(std::vector<std::vector<int>> &dist) {
  const size_t n = dist.size();
  for (size_t k = 0; k < n; ++k)
    for (size_t i = 0; i < n; ++i)
      for (size_t j = 0; j < n; ++j)
        if (dist[i][k] + dist[k][j] < dist[i][j]) dist[i][j] = dist[i][k] + dist[k][j];
}

int main(int argc, char **argv) {
  int small = is_small(argc, argv);
  size_t n = pick(small, 41, 700);
  uint64_t seed = 1, hash = HASH_INIT;
  std::vector<std::vector<int>> dist(n, std::vector<int>(n));
  for (auto &row : dist)
    for (int &length : row) length = next_random(&seed) % 1000;
  double start = now();
  relax(dist);
  double seconds = now() - start;
  for (auto &row : dist) hash = hash_bytes(hash, row.data(), n * sizeof(int));
  report(hash, seconds);
}
