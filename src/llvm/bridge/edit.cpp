// Moves code between blocks and functions, and repairs SSA form and debug information afterwards.

#include "llvm/ADT/MapVector.h"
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

static DISubprogram *addSubprogram(Function &F, DISubprogram *Like, unsigned Line) {
  DIBuilder Builder(*F.getParent(), false, Like->getUnit());
  auto Flags = DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized | DISubprogram::SPFlagLocalToUnit;
  DISubroutineType *Signature = Builder.createSubroutineType(Builder.getOrCreateTypeArray({}));
  DISubprogram *New = Builder.createFunction(Like->getUnit(), F.getName(), F.getName(), Like->getFile(), Line,
                                             Signature, Line, DINode::FlagArtificial, Flags, nullptr, nullptr, nullptr,
                                             nullptr, "", Like->getKeyInstructionsEnabled());
  F.setSubprogram(New);
  Builder.finalizeSubprogram(New);
  return New;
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
  for (Instruction &I : make_early_inc_range(instructions(From)))
    if (isa<AllocaInst>(I))
      I.moveBefore(To->getEntryBlock().begin());
  To->splice(Before->getIterator(), From);
}

void polynest_merge_alternatives(Function *F, const Alternative *List, size_t Count) {
  DominatorTree Tree(*F);
  // A region with several versions has several alternatives for each value.
  MapVector<Instruction *, SmallVector<const Alternative *>> ByOriginal;
  for (const Alternative &Each : ArrayRef(List, Count))
    ByOriginal[Each.Original].push_back(&Each);
  for (auto &[Original, Alternatives] : ByOriginal) {
    SmallVector<PHINode *> Merges;
    SSAUpdater Updater(&Merges);
    Updater.Initialize(Original->getType(), Original->getName());
    Updater.AddAvailableValue(Original->getParent(), Original);
    for (const Alternative *Each : Alternatives)
      Updater.AddAvailableValue(Each->Block, Each->Other);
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

// Prepares the locations in F, which lie in Parent's subprogram, for debuggers. F is to stay apart or to join Parent.
//
// gdb breaks at one address in each scope, so each loop is described as an inlined copy of Parent. It breaks only at
// key instructions, and the source's may be gone, as when a stored value stays in a register, so each line gets new ones.
void polynest_describe_for_debuggers(Function *F, Function *Parent, bool StaysApart, unsigned Line) {
  DISubprogram *Host = Parent->getSubprogram();
  if (!Host)
    return;
  if (StaysApart)
    Host = addSubprogram(*F, Host, Line);
  struct Copy {
    DILocation *Site = nullptr;
    DenseMap<const MDNode *, MDNode *> Chains;
    DenseMap<unsigned, uint64_t> LineGroups;
  };
  LLVMContext &Context = F->getContext();
  LoopInfo Loops{DominatorTree(*F)};
  DenseMap<Loop *, Copy> Copies;
  for (Instruction &I : instructions(F)) {
    const DILocation *At = I.getDebugLoc();
    if (!At) {
      if (isa<CallBase>(I))
        I.setDebugLoc(DILocation::get(Context, 0, 0, Host));
      continue;
    }
    auto &[Site, Chains, LineGroups] = Copies[Loops.getLoopFor(I.getParent())];
    if (!Site)
      Site = DILocation::getDistinct(Context, Line, 0, Host);
    uint64_t &Group = LineGroups[At->getLine()];
    if (!Group)
      Group = Context.incNextDILocationAtomGroup();
    bool IsKey = At->getScope()->getSubprogram()->getKeyInstructionsEnabled();
    I.setDebugLoc(DILocation::get(Context, At->getLine(), At->getColumn(), At->getScope(),
                                  DebugLoc::appendInlinedAt(At, Site, Context, Chains), At->isImplicitCode(),
                                  IsKey ? Group : 0, IsKey));
  }
}
}
