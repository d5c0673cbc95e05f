// Keeps LLVM from optimizing new code again whose loops have their final form. That would take most of its time on a
// version, and change next to nothing.

#include "finished.h"

#include "llvm/IR/Module.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/LoopDeletion.h"
#include "llvm/Transforms/Scalar/LoopLoadElimination.h"
#include "llvm/Transforms/Scalar/LoopUnrollPass.h"
#include "llvm/Transforms/Vectorize/LoopVectorize.h"
#include "llvm/Transforms/Vectorize/SLPVectorizer.h"

using namespace llvm;

namespace {

constexpr StringLiteral Finished = "polynest-finished";

bool lacksHint(const Function &F, StringRef Hint) {
  return any_of(F, [&](const BasicBlock &Block) {
    MDNode *Hints = Block.getTerminator()->getMetadata(LLVMContext::MD_loop);
    return Hints && !findOptionMDForLoopID(Hints, Hint);
  });
}

bool isNeedless(StringRef Pass, const Any &Unit) {
  const Function *F = nullptr;
  if (auto *Whole = any_cast<const Function *>(&Unit))
    F = *Whole;
  else if (auto *Part = any_cast<const Loop *>(&Unit))
    F = (*Part)->getHeader()->getParent();
  if (!F || !F->hasFnAttribute(Finished))
    return false;
  // A guard's scans of tables still get LLVM's vectors.
  if (Pass == LoopVectorizePass::name())
    return !lacksHint(*F, "llvm.loop.isvectorized");
  return is_contained({InstCombinePass::name(), LoopDeletionPass::name(), LoopLoadEliminationPass::name(),
                       LoopUnrollPass::name(), SLPVectorizerPass::name()},
                      Pass);
}

// Scalar evolution does not look through a `freeze`, and so LLVM's strength reduction finds no counter to work on.
void hideCounters(Loop &L) {
  for (PHINode &Phi : L.getHeader()->phis()) {
    BasicBlock *Latch = L.getLoopLatch();
    Value *Next = Latch ? Phi.getIncomingValueForBlock(Latch) : nullptr;
    if (Next && Phi.getType()->isIntOrPtrTy() && !isa<FreezeInst>(Next))
      Phi.setIncomingValueForBlock(Latch, new FreezeInst(Next, "", Latch->getTerminator()->getIterator()));
  }
}

// LLVM's strength reduction searches through all ways of addressing, which takes a third of its code generation for a
// jammed loop. On x86-64 one plain way is as fast.
struct PolynestAddresses : PassInfoMixin<PolynestAddresses> {
  static StringRef name() { return "PolynestAddresses"; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &AM) {
    if (!polynest::isGenerated(F) || F.getParent()->getTargetTriple().getArch() != Triple::x86_64)
      return PreservedAnalyses::all();
    for (Loop *L : AM.getResult<LoopAnalysis>(F).getLoopsInPreorder()) {
      // With too many rows for the registers, LLVM steps from each to the next, though not across branches.
      if (!L->isInnermost() || polynest::reduceAddresses(*L) || L->getNumBlocks() > 1 || polynest::hasFewInvariants(*L))
        hideCounters(*L);
      if (L->isInnermost() && F.hasFnAttribute(Finished))
        polynest::keepSelects(*L);
    }
    return PreservedAnalyses::none();
  }
};

} // namespace

void polynest::markIfFinished(Function &F) {
  if (isGenerated(F) && !lacksHint(F, "llvm.loop.unroll.disable"))
    F.addFnAttr(Finished);
}

void polynest::spareFinishedCode(PassBuilder &Builder) {
  if (PassInstrumentationCallbacks *Instrumentation = Builder.getPassInstrumentationCallbacks())
    Instrumentation->registerShouldRunOptionalPassCallback([](StringRef Pass, Any Unit) { return !isNeedless(Pass, Unit); });
  Builder.registerOptimizerLastEPCallback([](ModulePassManager &Passes, OptimizationLevel, ThinOrFullLTOPhase) {
    Passes.addPass(createModuleToFunctionPassAdaptor(PolynestAddresses()));
  });
}
