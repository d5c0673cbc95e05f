// Inlines the helpers that a nest calls for each of its lines, where that lets the lines run side by side.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/PassManager.h"

namespace polynest {

struct HelperJudge {
  // Whether the user lets us touch a function.
  llvm::function_ref<bool(llvm::Function &)> IsFree;
  // Whether a trial copy gains along one of the loops that had calls, which carry the hint `polynest.helped`.
  llvm::function_ref<bool(llvm::Function &)> Gains;
};

// Returns whether the function changed. `Simplify` runs on whatever has had calls inlined.
bool inlineHelpers(llvm::Function &F, llvm::FunctionAnalysisManager &AM, llvm::FunctionPassManager &Simplify,
                   HelperJudge Judge);

} // namespace polynest
