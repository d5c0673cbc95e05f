// Keeps the scalar selects of new loops free of branches, which is how they were priced. LLVM's back end for x86-64 would
// turn those on a loop's critical path into branches, and their conditions are data.

#include "finished.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

void polynest::keepSelects(Loop &L) {
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : make_early_inc_range(*Block)) {
      Instruction *Choice = &I;
      if (!I.getType()->isIntOrPtrTy())
        continue;
      // The back end heeds the hint only on a select.
      if (auto *Extremum = dyn_cast<MinMaxIntrinsic>(&I)) {
        IRBuilder<> Here(Extremum);
        Value *Left = Extremum->getLHS(), *Right = Extremum->getRHS();
        Choice = Here.Insert(SelectInst::Create(Here.CreateICmp(Extremum->getPredicate(), Left, Right), Left, Right));
        Extremum->replaceAllUsesWith(Choice);
        Extremum->eraseFromParent();
      }
      if (isa<SelectInst>(Choice))
        Choice->setMetadata(LLVMContext::MD_unpredictable, MDNode::get(Block->getContext(), {}));
    }
}
