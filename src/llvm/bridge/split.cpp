// Makes room for a call in front of a loop.

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Function.h"

using namespace llvm;

extern "C" {

BasicBlock *polynest_split_off_end(BasicBlock *Block) {
  return Block->splitBasicBlock(Block->getTerminator(), "polynest.resume");
}

const DILocation *polynest_unplaced(Function *F) {
  return F->getSubprogram() ? DILocation::get(F->getContext(), 0, 0, F->getSubprogram()) : nullptr;
}
}
