// Lets the pass try things and ask questions without a trace in the function, or in what LLVM knows of it.

#pragma once

#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/PassManager.h"

// Copies a function, and replaces each of some of its values and blocks by its copy.
extern "C" llvm::Function *polynest_copy_function(llvm::Function *F, llvm::Value **Values, size_t Count);
// Deletes a function that nothing uses, with its analyses.
extern "C" void polynest_discard_function(llvm::FunctionAnalysisManager *AM, llvm::Function *F);

namespace polynest {

// Scalar evolution's answers depend on what it was asked before, so our questions must not reach later passes.
inline llvm::PreservedAnalyses allButEvolution() {
  return llvm::PreservedAnalyses::all().abandon<llvm::ScalarEvolutionAnalysis>();
}

} // namespace polynest
