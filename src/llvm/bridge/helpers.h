// Inlines the helpers that a nest calls for each of its lines, where that lets the lines run side by side.

#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/PassManager.h"

namespace polynest {

struct HelperJudge {
  // Whether the user's options and files allow it.
  llvm::function_ref<bool(llvm::Function &Caller, llvm::Function &Helper)> MayInline;
  // The loops of a trial copy that had calls are numbered from 1 by the hint `polynest.helped`. This has a bit for each
  // that gains.
  llvm::function_ref<uint64_t(llvm::Function &)> Gains;
};

// Returns whether the function changed. `Simplify` runs on whatever has had calls inlined.
bool inlineHelpers(llvm::Function &F, llvm::FunctionAnalysisManager &AM, llvm::FunctionPassManager &Simplify,
                   HelperJudge Judge);

} // namespace polynest
