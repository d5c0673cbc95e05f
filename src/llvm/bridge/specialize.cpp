// Gives a nest a twin in which some conditions that it does not change are constants.

#include "trial.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

extern "C" {

Function *polynest_copy_function(Function *F, Value **Values, size_t Count) {
  ValueToValueMapTy Copies;
  Function *Copy = CloneFunction(F, Copies);
  for (Value *&Each : MutableArrayRef(Values, Count))
    Each = Copies.lookup(Each);
  return Copy;
}

// The nest is outermost, has a preheader and is in LCSSA form. So has the twin, whose outer loop gets the hint.
void polynest_add_twin(BasicBlock *Header, Value *const *Flags, const bool *Truths, size_t Count, const char *Hint,
                       unsigned Number) {
  DominatorTree Tree(*Header->getParent());
  LoopInfo Loops(Tree);
  Loop *Nest = Loops.getLoopFor(Header);
  BasicBlock *Fork = Nest->getLoopPreheader(), *Entry = SplitBlock(Fork, Fork->getTerminator(), &Tree, &Loops);
  ValueToValueMapTy Copies;
  SmallVector<BasicBlock *> Blocks, Exits;
  Loop *Twin = cloneLoopWithPreheader(Entry, Fork, Nest, Copies, ".twin", &Loops, &Tree, Blocks);

  Instruction *Jump = Fork->getTerminator();
  IRBuilder<> Builder(Jump);
  Value *AllHold = Builder.getTrue();
  for (auto [Flag, Truth] : zip(ArrayRef(Flags, Count), ArrayRef(Truths, Count))) {
    // The nest may never have come to use a flag that is poison.
    AllHold = Builder.CreateAnd(Builder.CreateICmpEQ(Builder.CreateFreeze(Flag), Builder.getInt1(Truth)), AllHold);
    Copies[Flag] = Builder.getInt1(Truth);
  }
  remapInstructionsInBlocks(Blocks, Copies);
  Builder.CreateCondBr(AllHold, Twin->getLoopPreheader(), Entry);
  Jump->eraseFromParent();

  Nest->getUniqueExitBlocks(Exits);
  for (BasicBlock *Exit : Exits)
    for (PHINode &Phi : Exit->phis())
      for (unsigned At : seq(Phi.getNumIncomingValues()))
        if (BasicBlock *From = Phi.getIncomingBlock(At); Nest->contains(From)) {
          Value *Old = Phi.getIncomingValue(At), *New = Copies.lookup(Old);
          Phi.addIncoming(New ? New : Old, cast<BasicBlock>(Copies.lookup(From)));
        }
  addStringMetadataToLoop(Twin, Hint, Number);
}

void polynest_forget_analyses(FunctionAnalysisManager *AM, Function *F) { AM->clear(*F, F->getName()); }

void polynest_discard_function(FunctionAnalysisManager *AM, Function *F) {
  polynest_forget_analyses(AM, F);
  F->eraseFromParent();
}
}
