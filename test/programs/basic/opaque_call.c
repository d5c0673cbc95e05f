// A nest that prints as it goes has to keep its order, and says so.
#include <stdio.h>

__attribute__((noinline)) void print_table(int rows, int columns) {
  // MISSED:
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      printf("%d %d\n", j, i);
}

int main(void) { print_table(3, 4); }
