// Forwards questions to LLVM's loop and dominator analyses, and remarks to its diagnostics.

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/PassManager.h"
#include "llvm/IR/ProfDataUtils.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

// Hands each element of a list to Rust.
using Push = void (*)(void *list, void *element);

extern "C" {

void polynest_inner_loops(FunctionAnalysisManager *AM, Function *F, Loop *Parent, void *List, Push Add) {
  if (Parent) {
    for (Loop *L : *Parent)
      Add(List, L);
    return;
  }
  // LoopInfo keeps outermost loops in reverse program order.
  for (Loop *L : reverse(AM->getResult<LoopAnalysis>(*F)))
    Add(List, L);
}

Loop *polynest_loop_of(FunctionAnalysisManager *AM, Function *F, BasicBlock *B) {
  return AM->getResult<LoopAnalysis>(*F).getLoopFor(B);
}

Loop *polynest_loop_parent(Loop *L) { return L->getParentLoop(); }
BasicBlock *polynest_loop_header(Loop *L) { return L->getHeader(); }
BasicBlock *polynest_loop_latch(Loop *L) { return L->getLoopLatch(); }
BasicBlock *polynest_loop_preheader(Loop *L) { return L->getLoopPreheader(); }
bool polynest_loop_contains(Loop *L, BasicBlock *B) { return L->contains(B); }

// The location that the front end recorded for the loop itself, or null.
Metadata *polynest_loop_location(Loop *L) {
  if (MDNode *Hints = L->getLoopID())
    for (const MDOperand &Hint : Hints->operands())
      if (isa_and_nonnull<DILocation>(Hint))
        return Hint;
  return nullptr;
}

void polynest_loop_blocks(Loop *L, void *List, Push Add) {
  for (BasicBlock *B : L->blocks())
    Add(List, B);
}

// The value of a loop's hint: 1 for a hint without one, -1 when it is absent.
int64_t polynest_loop_hint(Loop *L, const char *Name) {
  std::optional<const MDOperand *> Hint = findStringMetadataForLoop(L, Name);
  if (!Hint)
    return -1;
  auto *Number = *Hint ? mdconst::dyn_extract_or_null<ConstantInt>((*Hint)->get()) : nullptr;
  return Number ? Number->getZExtValue() : 1;
}

// The mean iterations of one run of a loop in a profile, or 0. Without a profile, weights are only somebody's guess.
uint64_t polynest_loop_measured_trips(Loop *L) {
  std::optional<Function::ProfileCount> Calls = L->getHeader()->getParent()->getEntryCount();
  BasicBlock *Latch = L->getLoopLatch();
  if (!Calls || !Calls->getCount() || !Latch || hasBranchWeightOrigin(*Latch->getTerminator()))
    return 0;
  return getLoopEstimatedTripCount(L).value_or(0);
}

bool polynest_dominates(FunctionAnalysisManager *AM, Function *F, BasicBlock *A, BasicBlock *B) {
  return AM->getResult<DominatorTreeAnalysis>(*F).dominates(A, B);
}

// The least and the greatest value of an integer once the ends of all these blocks have been passed. The analysis
// forgets what it knows at any loop on the way, so each block is asked. It is our own, as its answers depend on its cache.
bool polynest_range(FunctionAnalysisManager *AM, Function *F, Value *V, bool IsSigned, BasicBlock **Passed, size_t Count,
                    int64_t (&Out)[2]) {
  LazyValueInfo Ranges(&AM->getResult<AssumptionAnalysis>(*F), &F->getDataLayout());
  ConstantRange Range = ConstantRange::getFull(V->getType()->getIntegerBitWidth());
  for (BasicBlock *Block : reverse(ArrayRef(Passed, Count)))
    if (AM->getResult<DominatorTreeAnalysis>(*F).dominates(V, Block->getTerminator()))
      Range = Range.intersectWith(Ranges.getConstantRange(V, Block->getTerminator(), /*UndefAllowed=*/false));
  if (Range.isEmptySet() || Range.isFullSet())
    return false;
  Out[0] = IsSigned ? Range.getSignedMin().getSExtValue() : Range.getUnsignedMin().getZExtValue();
  Out[1] = IsSigned ? Range.getSignedMax().getSExtValue() : Range.getUnsignedMax().getZExtValue();
  return true;
}

bool polynest_can_speculate(Instruction *I) { return isSafeToSpeculativelyExecuteWithVariableReplaced(I); }

uint64_t polynest_dereferenceable_bytes(Function *F, Value *Pointer) {
  bool MayBeNull, MayBeFreed;
  uint64_t Bytes = Pointer->getPointerDereferenceableBytes(F->getDataLayout(), MayBeNull, MayBeFreed);
  return MayBeNull || MayBeFreed ? 0 : Bytes;
}

bool polynest_has_library_function(FunctionAnalysisManager *AM, Function *F, const char *Name) {
  auto &Library = AM->getResult<TargetLibraryAnalysis>(*F);
  LibFunc Which;
  return Library.getLibFunc(Name, Which) && Library.has(Which);
}

bool polynest_is_library_call(FunctionAnalysisManager *AM, Function *F, CallBase *Call) {
  auto &Library = AM->getResult<TargetLibraryAnalysis>(*F);
  LibFunc Which;
  return Library.getLibFunc(*Call, Which) && Library.has(Which);
}

// Kind: 0 passed, 1 missed, 2 analysis.
bool polynest_has_remark_readers(Function *F) { return OptimizationRemarkEmitter::allowExtraAnalysis(*F, "polynest"); }

void polynest_remark(Function *F, unsigned Kind, const char *Name, Metadata *Location, BasicBlock *Block,
                     const char *Text, size_t Length) {
  OptimizationRemarkEmitter Emitter(F);
  DiagnosticLocation Where(DebugLoc(cast_or_null<DILocation>(Location)));
  StringRef Message(Text, Length);
  if (Kind == 0)
    Emitter.emit(OptimizationRemark("polynest", Name, Where, Block) << Message);
  else if (Kind == 1)
    Emitter.emit(OptimizationRemarkMissed("polynest", Name, Where, Block) << Message);
  else
    Emitter.emit(OptimizationRemarkAnalysis("polynest", Name, Where, Block) << Message);
}
}
