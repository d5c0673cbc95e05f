// A pointer that depends on itself gets its true reason, and does not use up the budget.
#include <stdio.h>

struct node {
  struct node *next, *children;
  int key;
};

__attribute__((noinline)) int prune(struct node **link) {
  int visits = 0;
  struct node *at;
  // MISSED: is not known at its start
  while ((at = *link)) {
    visits++;
    if (at->key % 3 && at->children) {
      link = &at->next;
    } else {
      *link = at->next, at->next = at;
      for (struct node *child = at->children; child; child = child->next) visits++, child->key = 0;
    }
  }
  return visits;
}

int main(void) {
  struct node child = {0, 0, 1}, last = {0, &child, 3}, first = {&last, &child, 2}, *list = &first;
  printf("%d\n", prune(&list));
}
