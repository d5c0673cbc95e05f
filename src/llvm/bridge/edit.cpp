// Moves code between blocks and functions, and repairs SSA form and debug information afterwards.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;

// An instruction, and the value that stands for it at the end of a block on another path.
struct Alternative {
  Instruction *Original;
  BasicBlock *Block;
  Value *Other;
};

// Debuggers stop only at key instructions, and those of the source may have no copy, as when a stored value now stays
// in a register. So each line's last instruction in each block becomes one.
static void markKeyInstructions(Function &F) {
  DenseMap<unsigned, uint64_t> Groups;
  for (Instruction &I : instructions(F)) {
    const DILocation *At = I.getDebugLoc();
    if (!At || !At->getScope()->getSubprogram()->getKeyInstructionsEnabled())
      continue;
    uint64_t &Group = Groups[At->getLine()];
    if (!Group)
      Group = F.getContext().incNextDILocationAtomGroup();
    I.setDebugLoc(DILocation::get(F.getContext(), At->getLine(), At->getColumn(), At->getScope(), At->getInlinedAt(),
                                  At->isImplicitCode(), Group, 1));
  }
}

extern "C" {

BasicBlock *polynest_split_before(Instruction *I, const char *Name) {
  BasicBlock::iterator At = I->getIterator();
  // Debug records in front of the instruction go with it.
  At.setHeadBit(true);
  return I->getParent()->splitBasicBlock(At, Name);
}

void polynest_move_blocks(Function *From, BasicBlock *Before) {
  Function *To = Before->getParent();
  markKeyInstructions(*From);
  for (Instruction &I : make_early_inc_range(instructions(From))) {
    if (isa<AllocaInst>(I))
      I.moveBefore(To->getEntryBlock().begin());
    else if (isa<CallBase>(I) && !I.getDebugLoc() && To->getSubprogram())
      I.setDebugLoc(DILocation::get(To->getContext(), 0, 0, To->getSubprogram()));
  }
  To->splice(Before->getIterator(), From);
}

void polynest_merge_alternatives(Function *F, const Alternative *List, size_t Count) {
  DominatorTree Tree(*F);
  for (auto [Original, Block, Other] : ArrayRef(List, Count)) {
    SmallVector<PHINode *> Merges;
    SSAUpdater Updater(&Merges);
    Updater.Initialize(Original->getType(), Original->getName());
    Updater.AddAvailableValue(Original->getParent(), Original);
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

void polynest_add_loop_hint(Loop *L, const char *Name) { addStringMetadataToLoop(L, Name, 1); }

// Gives F, whose locations lie in Parent's subprogram, a subprogram of its own.
void polynest_own_subprogram(Function *F, Function *Parent, unsigned Line) {
  DISubprogram *Old = Parent->getSubprogram();
  if (!Old)
    return;
  DIBuilder Builder(*F->getParent(), false, Old->getUnit());
  auto Flags = DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized | DISubprogram::SPFlagLocalToUnit;
  DISubroutineType *Signature = Builder.createSubroutineType(Builder.getOrCreateTypeArray({}));
  DISubprogram *New = Builder.createFunction(Old->getUnit(), F->getName(), F->getName(), Old->getFile(), Line,
                                             Signature, Line, DINode::FlagArtificial, Flags);
  F->setSubprogram(New);
  DenseMap<const MDNode *, MDNode *> Cache;
  for (Instruction &I : instructions(F)) {
    if (I.getDebugLoc())
      I.setDebugLoc(DebugLoc::replaceInlinedAtSubprogram(I.getDebugLoc(), *New, F->getContext(), Cache));
    else if (isa<CallBase>(I))
      I.setDebugLoc(DILocation::get(F->getContext(), 0, 0, New));
  }
  Builder.finalizeSubprogram(New);
}
}
