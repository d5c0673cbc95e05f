// What the files that spare LLVM work on new code share.

#pragma once

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Passes/PassBuilder.h"

namespace polynest {

// The attribute mirrors `GENERATED_FUNCTION` in scaffold/sibling.rs.
inline bool isGenerated(const llvm::Function &F) { return F.hasFnAttribute("polynest-generated"); }

// Replaces each function of new code that comes after `Last` by an earlier one with the same instructions, if there is one.
void mergeEqualCode(llvm::Function &Last, llvm::FunctionAnalysisManager &AM);

// Has the builder's pipelines skip the passes that can do nothing for a finished function.
void spareFinishedCode(llvm::PassBuilder &Builder);

// Marks a function of new code as finished, unless it leaves a loop to LLVM's vectorizer. Any other stays as it is.
void markIfFinished(llvm::Function &F);

// Has the accesses of an innermost loop share its counter, or else a few offsets that step with it. Returns false, and
// changes nothing, if that would take more registers than there are.
bool reduceAddresses(llvm::Loop &L);

// Whether the integers and pointers that a loop takes from outside fit the registers, as they do where the rows of several
// arrays share their distances.
bool hasFewInvariants(llvm::Loop &L);

// Marks the loop's scalar selects, minima and maxima as unpredictable.
void keepSelects(llvm::Loop &L);

} // namespace polynest
