// What the files that forecast LLVM's code for a loop share.

#pragma once

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"

namespace polynest {

// How the host compiler has set up the passes that follow ours.
struct HostPipeline {
  llvm::TargetMachine *Machine;
  llvm::PipelineTuningOptions Tuning;
  unsigned SpeedLevel;
  // No other in the process has the same, and none has zero.
  uint64_t Number;

  HostPipeline(const llvm::PassBuilder &Builder, unsigned SpeedLevel);
};

// A module in `Context` whose one definition is a copy of an innermost loop; null if the loop cannot be copied.
std::unique_ptr<llvm::Module> excerpt(llvm::Loop &L, llvm::FunctionAnalysisManager &AM, llvm::LLVMContext &Context);

} // namespace polynest
