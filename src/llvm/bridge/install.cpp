// Splices the gates of new code into their function. Nothing here can fail, so a function is never left half edited.

#include "original.h"
#include "version.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;

// These mirror the types in install.rs.
template <typename T> struct List {
  const T *First;
  size_t Count;

  const T *begin() const { return First; }
  const T *end() const { return First + Count; }
};

struct Splice {
  Function *Gate;
  BasicBlock *Entry, *Exit;
  List<Loop *> Loops;
  List<Value *> Imports;
  List<Instruction *> LiveOuts;
  List<AllocaInst *> Started, Ended;
};

namespace {

// For each value of the original loops, what stands for it at the end of each version's gate.
using Alternatives = MapVector<Instruction *, SmallVector<std::pair<BasicBlock *, Value *>>>;

Value *countIterations(Loop *Outer) {
  BasicBlock *Header = Outer->getHeader();
  IRBuilder<> Builder(&*Header->getFirstInsertionPt());
  PHINode *Counter = PHINode::Create(Builder.getInt64Ty(), 2, "", Header->begin());
  Value *Next = Builder.CreateAdd(Counter, Builder.getInt64(1));
  for (BasicBlock *From : predecessors(Header))
    Counter->addIncoming(Outer->contains(From) ? Next : Builder.getInt64(0), From);
  return Counter;
}

BasicBlock *splitBefore(BasicBlock::iterator At, const char *Name) {
  // Debug records in front of the instruction go with it.
  At.setHeadBit(true);
  return At->getParent()->splitBasicBlock(At, Name);
}

void redirect(Instruction *Terminator, BasicBlock *To) {
  IRBuilder<>(Terminator).CreateBr(To);
  Terminator->eraseFromParent();
}

// Leads the region's entry to the gate, and returns the block in which the original code now starts.
BasicBlock *enter(const Splice &Region) {
  BasicBlock *Fallback = splitBefore(Region.Entry->getTerminator()->getIterator(), "polynest.fallback");
  for (AllocaInst *Slot : Region.Started)
    IRBuilder<>(Region.Entry->getTerminator()).CreateLifetimeStart(Slot);
  redirect(Region.Entry->getTerminator(), &Region.Gate->getEntryBlock());
  return Fallback;
}

void leave(const Splice &Region, BasicBlock *Fallback, Alternatives &Found) {
  BasicBlock *Merge = splitBefore(Region.Exit->getFirstNonPHIIt(), "polynest.merge");
  for (BasicBlock &Block : *Region.Gate) {
    auto *Return = dyn_cast<ReturnInst>(Block.getTerminator());
    if (!Return)
      continue;
    Value *Result = Return->getReturnValue();
    bool HasPassed = !isa<ConstantAggregateZero>(Result);
    if (HasPassed)
      for (auto [At, Original] : enumerate(Region.LiveOuts))
        Found[Original].emplace_back(&Block, IRBuilder<>(Return).CreateExtractValue(Result, At + 1));
    for (AllocaInst *Slot : HasPassed ? Region.Ended : Region.Started)
      IRBuilder<>(Return).CreateLifetimeEnd(Slot);
    redirect(Return, HasPassed ? Merge : Fallback);
  }
  Function *F = Fallback->getParent();
  for (Instruction &I : make_early_inc_range(instructions(Region.Gate)))
    if (isa<AllocaInst>(I))
      I.moveBefore(F->getEntryBlock().begin());
  F->splice(Fallback->getIterator(), Region.Gate);
}

// Gives each use that its instruction no longer dominates a merge of that instruction and its alternatives.
void merge(Function &F, const Alternatives &Found) {
  DominatorTree Tree(F);
  for (auto &[Original, Others] : Found) {
    SmallVector<PHINode *> Merges;
    SSAUpdater Updater(&Merges);
    Updater.Initialize(Original->getType(), Original->getName());
    Updater.AddAvailableValue(Original->getParent(), Original);
    for (auto [Block, Other] : Others)
      Updater.AddAvailableValue(Block, Other);
    for (Use &U : make_early_inc_range(Original->uses()))
      if (!Tree.dominates(Original, U))
        Updater.RewriteUse(U);

    // Debug records only take merges that exist anyway, so that they never change the code.
    SmallVector<DbgVariableRecord *> Records;
    findDbgUsers(Original, Records);
    for (DbgVariableRecord *Record : Records) {
      auto Reaches = [&](Instruction *I) { return Tree.dominates(I->getParent(), Record->getParent()); };
      if (Reaches(Original) || !is_contained(Record->location_ops(), Original))
        continue;
      if (Merges.size() == 1 && Reaches(Merges[0]))
        Record->replaceVariableLocationOp(Original, Merges[0]);
      else
        Record->setKillLocation();
    }
  }
}

} // namespace

extern "C" Value *polynest_count_iterations(Loop *Counted) { return countIterations(Counted); }

// With an `OriginalMark`, the original code moves to a function with that attribute, if it can.
extern "C" void polynest_install(Function *F, List<Splice> Regions, const char *FallbackHint, const char *OriginalMark,
                                 bool SharesState) {
  // This part still needs the loop info.
  SmallVector<BasicBlock *> Entries, Exits;
  for (const Splice &Region : Regions) {
    for (Loop *Fallback : Region.Loops)
      addStringMetadataToLoop(Fallback, FallbackHint, 1);
    for (auto [Parameter, Import] : zip(Region.Gate->args(), Region.Imports))
      Parameter.replaceAllUsesWith(Import);
    Entries.push_back(Region.Entry);
    Exits.push_back(Region.Exit);
  }
  std::optional<Original> Apart = OriginalMark ? Original::setAside(*F, Entries, Exits, OriginalMark) : std::nullopt;

  // One region's exit may be the next one's entry, so every entry is cut before any exit.
  SmallVector<BasicBlock *> Fallbacks;
  // Of two regions with one entry, the later falls back on the gate of the earlier.
  MapVector<BasicBlock *, BasicBlock *> OriginalStarts;
  for (const Splice &Region : Regions)
    OriginalStarts.try_emplace(Region.Entry, Fallbacks.emplace_back(enter(Region)));
  Alternatives Found;
  for (auto [Region, Fallback] : zip(Regions, Fallbacks))
    leave(Region, Fallback, Found);
  merge(*F, Found);
  if (Apart)
    Apart->takeOver(to_vector(make_second_range(OriginalStarts)));

  // Callers keep what LLVM has inferred for them, since none can observe the pool or the threads.
  if (SharesState)
    for (auto Promise : {Attribute::Memory, Attribute::NoFree, Attribute::NoSync, Attribute::NoCallback,
                         Attribute::Speculatable})
      F->removeFnAttr(Promise);
}
