// Tells a user who names the pass in a pipeline of their own that the IR is not in a form that it can work on.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

namespace {

using Look = void (*)(Function *, bool HasVariablesInMemory);

struct PolynestNotice : PassInfoMixin<PolynestNotice> {
  Look Rust;

  explicit PolynestNotice(Look Rust) : Rust(Rust) {}
  static StringRef name() { return "PolynestNotice"; }
  // Unlike the pass itself, it runs on optnone functions.
  static bool isRequired() { return true; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &AM) {
    LoopInfo &Loops = AM.getResult<LoopAnalysis>(F);
    auto IsLoopsVariable = [&](Instruction &I) {
      auto StoresInLoop = [&](User *U) { return isa<StoreInst>(U) && Loops.getLoopFor(cast<StoreInst>(U)->getParent()); };
      return isa<AllocaInst>(I) && isAllocaPromotable(cast<AllocaInst>(&I)) && any_of(I.users(), StoresInLoop);
    };
    if (!Loops.empty())
      Rust(&F, any_of(F.getEntryBlock(), IsLoopsVariable));
    return PreservedAnalyses::all();
  }
};

} // namespace

// It declines the name, so that a later callback adds the pass itself.
extern "C" void polynest_look_before_named_pass(PassBuilder *Builder, Look Rust) {
  Builder->registerPipelineParsingCallback(
      [=](StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Name == "polynest")
          Passes.addPass(PolynestNotice(Rust));
        return false;
      });
}
