// Finds the calls that alone keep a nest from being modelled, and tries inlining them on a copy of the function.

#include "helpers.h"
#include "trial.h"
#include "version.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

// What one function may gain in instructions.
constexpr unsigned MostInlined = 2000;
// The bits of `HelperJudge::Gains`.
constexpr unsigned MostLoops = 64;
// What a helper may add to the frame of a caller that may be recursive, as for LLVM's own inliner.
constexpr uint64_t MostLocalBytes = InlineConstants::TotalAllocaSizeRecursiveCaller;
// The most iterations that LLVM may unroll fully: of a recurrence of reals, and of a loop that it may vectorize first.
constexpr unsigned LongestUnrolledRecurrence = 128, LongestUnrolledLoop = 2048;
// Bounds the recursion, and so the stack.
constexpr unsigned DeepestOperand = 64;

// Whether a model may have room for the call as it is: arithmetic, a block operation or a cold exit.
bool isHarmless(const CallBase &Call) {
  const Function *Callee = Call.getCalledFunction();
  bool IsMath = Callee && Callee->isDeclaration() && Call.willReturn() && Call.getType()->isFloatingPointTy();
  return isa<IntrinsicInst>(Call) || Call.doesNotAccessMemory() || Call.doesNotReturn() || IsMath;
}

// Whether it does the same in any function's frame, and a model may have room for it.
bool isPlain(Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  return !I.isVolatile() &&
         (!Call || (isHarmless(*Call) && !Call->isInlineAsm() &&
                    !is_contained({Intrinsic::returnaddress, Intrinsic::addressofreturnaddress, Intrinsic::frameaddress,
                                   Intrinsic::sponentry},
                                  Call->getIntrinsicID())));
}

uint64_t localBytes(Function &F) {
  uint64_t Bytes = 0;
  for (Instruction &I : F.getEntryBlock())
    if (auto *Local = dyn_cast<AllocaInst>(&I))
      Bytes += Local->getAllocationSize(F.getDataLayout()).value_or(TypeSize::getZero()).getKnownMinValue();
  return Bytes;
}

bool isHelper(CallBase &Call, FunctionAnalysisManager &AM) {
  Function *Caller = Call.getCaller(), *Callee = Call.getCalledFunction();
  if (!isa<CallInst>(Call) || !Callee || Callee->isDeclaration() || Callee->isInterposable() || Callee->hasOptNone() ||
      Callee->hasSection() || Callee->getInstructionCount() > MostInlined)
    return false;
  // A library may keep a function out of line so that a program can put its own in that place.
  if ((Call.isNoInline() && !Callee->isDSOLocal() && Caller->getParent()->getPIELevel() == PIELevel::Default &&
       Caller->getParent()->getPICLevel() != PICLevel::NotPIC) ||
      Callee->hasFnAttribute("patchable-function-entry"))
    return false;
  // With other instructions, `fmuladd` may round otherwise.
  auto IsAlike = [&](StringRef Name) { return Caller->getFnAttribute(Name) == Callee->getFnAttribute(Name); };
  return IsAlike("target-cpu") && IsAlike("target-features") && all_of(instructions(*Callee), isPlain) &&
         (Caller->doesNotRecurse() || localBytes(*Callee) <= MostLocalBytes) && isInlineViable(*Callee).isSuccess() &&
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
  auto IsFit = [&](CallBase *Call) { return isHelper(*Call, AM) && Judge.MayInline(*Call->getCaller(), *Call->getCalledFunction()); };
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

// Whether LLVM, given constants, may put another value in its place than the program computes.
bool mayFoldOtherwise(const CallBase &Call) {
  const Function *Callee = Call.getCalledFunction();
  if (!Callee || !Callee->isDeclaration() || !Call.getType()->isFPOrFPVectorTy())
    return false;
  return !Callee->isIntrinsic() ||
         is_contained({Intrinsic::fmuladd, Intrinsic::pow, Intrinsic::powi, Intrinsic::exp, Intrinsic::exp2, Intrinsic::exp10,
                       Intrinsic::log, Intrinsic::log2, Intrinsic::log10, Intrinsic::sin, Intrinsic::cos, Intrinsic::tan,
                       Intrinsic::asin, Intrinsic::acos, Intrinsic::atan, Intrinsic::atan2, Intrinsic::sinh, Intrinsic::cosh,
                       Intrinsic::tanh},
                      Callee->getIntrinsicID());
}

// From the functions that such calls go to.
using StandIns = MapVector<Function *, Function *>;

// Has those calls go to functions that LLVM knows nothing about.
StandIns hideFoldable(Function &F) {
  StandIns All;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I); Call && mayFoldOtherwise(*Call)) {
      Function *Real = Call->getCalledFunction(), *&StandIn = All[Real];
      if (!StandIn) {
        StandIn = Function::Create(Real->getFunctionType(), GlobalValue::ExternalLinkage, "polynest.hidden", F.getParent());
        StandIn->setAttributes(Real->getAttributes());
        StandIn->setCallingConv(Real->getCallingConv());
      }
      Call->setCalledFunction(StandIn);
    }
  return All;
}

// Each constant operand of a hidden call, with its function. For `fmuladd`, only a constant product counts.
DenseSet<std::pair<Function *, Value *>> constantOperands(const StandIns &All) {
  DenseSet<std::pair<Function *, Value *>> Found;
  auto IsConstant = [](Value *Operand) { return isa<Constant>(Operand); };
  for (auto [Real, StandIn] : All)
    for (User *Each : StandIn->users()) {
      auto Operands = cast<CallBase>(Each)->args();
      if (Real->getIntrinsicID() != Intrinsic::fmuladd || all_of(drop_end(Operands), IsConstant))
        for (Value *Operand : make_filter_range(Operands, IsConstant))
          Found.insert({Real, Operand});
    }
  return Found;
}

// Tells the values that are constants in some iteration once the short loops of their function are unrolled.
struct Unrolled {
  LoopInfo &Loops;
  ScalarEvolution &SE;
  DenseMap<Value *, bool> Known;

  bool isConstant(Value *V, unsigned Depth = 0) {
    auto *I = dyn_cast<Instruction>(V);
    if (!I || Depth > DeepestOperand)
      return isa<Constant>(V);
    if (auto [Entry, IsNew] = Known.try_emplace(I, false); !IsNew)
      return Entry->second;
    bool Folds = folds(*I, Depth + 1);
    return Known[I] = Folds;
  }

  bool folds(Instruction &I, unsigned Depth) {
    auto IsConstant = [&](Value *Operand) { return isConstant(Operand, Depth); };
    if (auto *Phi = dyn_cast<PHINode>(&I); Phi && Loops.isLoopHeader(I.getParent())) {
      Loop *L = Loops.getLoopFor(I.getParent());
      unsigned Trips = SE.getSmallConstantMaxTripCount(L);
      // The start comes first, since the next value may rest on the answer.
      auto Starts = [&](Use &From) { return !L->contains(Phi->getIncomingBlock(From)) && IsConstant(From); };
      return Trips && Trips <= (I.getType()->isFloatingPointTy() ? LongestUnrolledRecurrence : LongestUnrolledLoop) &&
             (any_of(I.operands(), Starts) || any_of(I.operand_values(), IsConstant));
    }
    if (auto *Load = dyn_cast<LoadInst>(&I)) {
      auto *Table = dyn_cast<GlobalVariable>(getUnderlyingObject(Load->getPointerOperand()));
      return Table && Table->isConstant() && IsConstant(Load->getPointerOperand());
    }
    auto *Call = dyn_cast<CallBase>(&I);
    return (!Call || isHarmless(*Call)) && all_of(I.operand_values(), IsConstant);
  }
};

// How many calls may fold otherwise only after unrolling, as a product with an entry of a constant table does.
unsigned foldsWhenUnrolled(Function &F, FunctionAnalysisManager &AM) {
  Unrolled Later{AM.getResult<LoopAnalysis>(F), AM.getResult<ScalarEvolutionAnalysis>(F), DenseMap<Value *, bool>()};
  auto IsConstant = [&](Value *Operand) { return Later.isConstant(Operand); };
  auto BecomesConstant = [&](Value *Operand) { return !isa<Constant>(Operand) && IsConstant(Operand); };
  unsigned Count = count_if(instructions(F), [&](Instruction &I) {
    auto *Call = dyn_cast<CallBase>(&I);
    if (!Call || !mayFoldOtherwise(*Call))
      return false;
    bool IsProduct = Call->getIntrinsicID() == Intrinsic::fmuladd;
    auto Operands = drop_end(Call->args(), IsProduct);
    return any_of(Operands, BecomesConstant) && (!IsProduct || all_of(Operands, IsConstant));
  });
  AM.invalidate(F, polynest::allButEvolution());
  return Count;
}

// Returns whether every value stays what it was. Inlining brings constants to operations that had none, so those
// operations call stand-ins while the function is simplified, which shows the constants that reach them. A constant
// may also be a loop's length, and bring others when LLVM unrolls that loop later.
bool inlineAll(Function &F, ArrayRef<CallBase *> Calls, FunctionAnalysisManager &AM, FunctionPassManager &Simplify) {
  unsigned FoldsBefore = foldsWhenUnrolled(F, AM);
  for (CallBase *Call : Calls) {
    FoldsBefore += foldsWhenUnrolled(*Call->getCalledFunction(), AM);
    // The inliner itself folds what follows from a constant argument.
    for (Use &Argument : Call->args())
      if (isa<Constant>(Argument))
        Argument.set(new FreezeInst(Argument, "", Call->getIterator()));
    InlineFunctionInfo Info;
    (void)InlineFunction(*Call, Info, /*MergeAttributes=*/true);
  }
  StandIns Hidden = hideFoldable(F);
  auto Before = constantOperands(Hidden);
  AM.invalidate(F, PreservedAnalyses::none());
  Simplify.run(F, AM);
  bool IsFaithful = set_is_subset(constantOperands(Hidden), Before);
  for (auto [Real, StandIn] : Hidden) {
    StandIn->replaceAllUsesWith(Real);
    StandIn->eraseFromParent();
  }
  AM.invalidate(F, PreservedAnalyses::none());
  return IsFaithful && foldsWhenUnrolled(F, AM) <= FoldsBefore;
}

// The same on a copy of the function, with the loops numbered. If every value stays, `Inspect` gets to see the copy.
bool tryInlining(Function &F, const Found &Own, FunctionAnalysisManager &AM, FunctionPassManager &Simplify,
                 function_ref<void(Function &)> Inspect) {
  SmallVector<Value *> Parts(Own.Headers.begin(), Own.Headers.end());
  append_range(Parts, Own.Calls);
  Function *Trial = polynest_copy_function(&F, Parts.data(), Parts.size());
  scope_exit Discard([&] { polynest_discard_function(&AM, Trial); });
  LoopInfo &Loops = AM.getResult<LoopAnalysis>(*Trial);
  for (auto [At, Header] : enumerate(ArrayRef(Parts).take_front(Own.Headers.size())))
    addStringMetadataToLoop(Loops.getLoopFor(cast<BasicBlock>(Header)), "polynest.helped", At + 1);
  auto Calls = map_to_vector(ArrayRef(Parts).take_back(Own.Calls.size()), [](Value *Call) { return cast<CallBase>(Call); });
  if (!inlineAll(*Trial, Calls, AM, Simplify))
    return false;
  Inspect(*Trial);
  return true;
}

} // namespace

bool polynest::inlineHelpers(Function &F, FunctionAnalysisManager &AM, FunctionPassManager &Simplify, HelperJudge Judge) {
  if (F.isDeclaration() || F.hasOptNone() || F.hasOptSize() || F.hasFnAttribute(Attribute::Cold) ||
      any_of(F, [](auto &It) { return It.hasAddressTaken(); }))
    return false;
  Found All;
  for (Loop *L : AM.getResult<LoopAnalysis>(F))
    find(*L, AM, Judge, All);
  AM.invalidate(F, polynest::allButEvolution());
  unsigned Size = 0;
  for (CallBase *Call : All.Calls)
    Size += Call->getCalledFunction()->getInstructionCount();
  if (All.Calls.empty() || Size > MostInlined || All.Headers.size() > MostLoops)
    return false;

  uint64_t Gaining = 0;
  if (!tryInlining(F, All, AM, Simplify, [&](Function &Trial) { Gaining = Judge.Gains(Trial); }))
    return false;
  LoopInfo &Loops = AM.getResult<LoopAnalysis>(F);
  Found Chosen;
  copy_if(All.Calls, std::back_inserter(Chosen.Calls), [&](CallBase *Call) {
    return any_of(enumerate(All.Headers),
                  [&](auto Each) { return (Gaining >> Each.index() & 1) && Loops.getLoopFor(Each.value())->contains(Call); });
  });
  // What the other helpers brought along may have hidden that these change a value.
  bool IsPart = Chosen.Calls.size() < All.Calls.size();
  if (Chosen.Calls.empty() || (IsPart && !tryInlining(F, Chosen, AM, Simplify, [](Function &) {})))
    return false;
  inlineAll(F, Chosen.Calls, AM, Simplify);
  return true;
}
