// Finds the calls that alone keep a nest from being modelled, and tries inlining them on a copy of the function.

#include "helpers.h"

#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

// What one function may gain in instructions.
constexpr unsigned MostInlined = 2000;

// Whether a model may have room for the call as it is: arithmetic, a block operation or a cold exit.
bool isHarmless(const CallBase &Call) {
  const Function *Callee = Call.getCalledFunction();
  bool IsMath = Callee && Callee->isDeclaration() && Call.willReturn() && Call.getType()->isFloatingPointTy();
  return isa<IntrinsicInst>(Call) || Call.doesNotAccessMemory() || Call.doesNotReturn() || IsMath;
}

bool isHelper(CallBase &Call, FunctionAnalysisManager &AM) {
  Function *Caller = Call.getCaller(), *Callee = Call.getCalledFunction();
  if (!isa<CallInst>(Call) || !Callee || Callee->isDeclaration() || Callee->isInterposable() || Callee->hasOptNone() ||
      Callee->getInstructionCount() > MostInlined)
    return false;
  auto IsPlain = [](Instruction &I) { return !isa<CallBase>(I) || isHarmless(cast<CallBase>(I)); };
  return all_of(instructions(*Callee), IsPlain) && isInlineViable(*Callee).isSuccess() &&
         AttributeFuncs::areInlineCompatible(*Caller, *Callee) &&
         Caller->nullPointerIsDefined() == Callee->nullPointerIsDefined() &&
         AM.getResult<TargetIRAnalysis>(*Caller).areInlineCompatible(Caller, Callee);
}

// Whether each iteration has data of its own, unlike those of a loop that only repeats some calls.
bool movesAlong(Loop &L, ScalarEvolution &SE) {
  auto Moves = [&](Value *V) {
    return SE.isSCEVable(V->getType()) && SCEVExprContains(SE.getSCEV(V), [&](const SCEV *Part) {
             return isa<SCEVAddRecExpr>(Part) && cast<SCEVAddRecExpr>(Part)->getLoop() == &L;
           });
  };
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if ((isa<StoreInst>(I) || isa<CallInst>(I)) && any_of(I.operand_values(), Moves))
        return true;
  return false;
}

struct Found {
  SmallVector<CallBase *> Calls;
  SmallVector<BasicBlock *> Headers;
};

// The calls of the outermost loops that call nothing but helpers, and that have lines: loops inside them or those.
void find(Loop &L, FunctionAnalysisManager &AM, polynest::HelperJudge Judge, Found &All) {
  SmallVector<CallBase *> Calls;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if (auto *Call = dyn_cast<CallBase>(&I); Call && !isHarmless(*Call))
        Calls.push_back(Call);
  if (Calls.empty())
    return;
  auto IsFit = [&](CallBase *Call) { return isHelper(*Call, AM) && Judge.IsFree(*Call->getCalledFunction()); };
  auto HasLoop = [&](CallBase *Call) { return !AM.getResult<LoopAnalysis>(*Call->getCalledFunction()).empty(); };
  if (!all_of(Calls, IsFit) || (L.isInnermost() && none_of(Calls, HasLoop)) ||
      !movesAlong(L, AM.getResult<ScalarEvolutionAnalysis>(*L.getHeader()->getParent()))) {
    for (Loop *Inner : L)
      find(*Inner, AM, Judge, All);
    return;
  }
  for (Loop *Inner : L.getLoopsInPreorder())
    if (any_of(Calls, [&](CallBase *Call) { return Inner->contains(Call); }))
      All.Headers.push_back(Inner->getHeader());
  All.Calls.append(Calls);
}

void inlineAll(Function &F, ArrayRef<CallBase *> Calls, FunctionAnalysisManager &AM, FunctionPassManager &Simplify) {
  for (CallBase *Call : Calls) {
    InlineFunctionInfo Info;
    (void)InlineFunction(*Call, Info, /*MergeAttributes=*/true);
  }
  AM.invalidate(F, PreservedAnalyses::none());
  Simplify.run(F, AM);
}

} // namespace

bool polynest::inlineHelpers(Function &F, FunctionAnalysisManager &AM, FunctionPassManager &Simplify, HelperJudge Judge) {
  if (F.isDeclaration() || F.hasOptNone() || F.hasOptSize() || any_of(F, [](auto &It) { return It.hasAddressTaken(); }))
    return false;
  Found All;
  for (Loop *L : AM.getResult<LoopAnalysis>(F))
    find(*L, AM, Judge, All);
  // Its answers depend on what it was asked before.
  PreservedAnalyses Kept = PreservedAnalyses::all();
  Kept.abandon<ScalarEvolutionAnalysis>();
  AM.invalidate(F, Kept);
  unsigned Size = 0;
  for (CallBase *Call : All.Calls)
    Size += Call->getCalledFunction()->getInstructionCount();
  if (All.Calls.empty() || Size > MostInlined || !Judge.IsFree(F))
    return false;

  ValueToValueMapTy Copied;
  Function *Trial = CloneFunction(&F, Copied);
  for (BasicBlock *Header : All.Headers)
    addStringMetadataToLoop(AM.getResult<LoopAnalysis>(*Trial).getLoopFor(cast<BasicBlock>(Copied[Header])),
                            "polynest.helped", 1);
  SmallVector<CallBase *> Calls;
  for (CallBase *Call : All.Calls)
    Calls.push_back(cast<CallBase>(Copied[Call]));
  inlineAll(*Trial, Calls, AM, Simplify);
  bool Gains = Judge.Gains(*Trial);
  AM.clear(*Trial, Trial->getName());
  Trial->eraseFromParent();
  if (Gains)
    inlineAll(F, All.Calls, AM, Simplify);
  return Gains;
}
