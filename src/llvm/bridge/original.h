// Keeps the original code of a function apart from its gates, where that duplicates next to nothing.

#include "llvm/IR/Function.h"

#include <optional>

// A function that does nothing observable on its way to a region can be started over. Whatever does not run new code
// then goes to a copy, which LLVM compiles exactly as in the plain build: its registers, its frame and the alignment of
// its loops owe nothing to the gates.
class Original {
  llvm::Function *Copy;
  // The edges that lead away from all regions, to code of their own.
  llvm::SmallVector<std::pair<llvm::BasicBlock *, llvm::BasicBlock *>> Detours;

public:
  // Must come before any change to the function.
  static std::optional<Original> setAside(llvm::Function &F, llvm::ArrayRef<llvm::BasicBlock *> Entries,
                                          llvm::ArrayRef<llvm::BasicBlock *> Exits, const char *Mark);

  // Leaves the code that the copy replaces unreachable, since remarks still refer to it.
  void takeOver(llvm::ArrayRef<llvm::BasicBlock *> Fallbacks) const;
};
