// The shape of the dominator tree.

#include "llvm/IR/Dominators.h"
#include "llvm/IR/PassManager.h"

using namespace llvm;

extern "C" BasicBlock *polynest_immediate_dominator(FunctionAnalysisManager *AM, Function *F, BasicBlock *B) {
  DomTreeNode *Node = AM->getResult<DominatorTreeAnalysis>(*F).getNode(B);
  return Node && Node->getIDom() ? Node->getIDom()->getBlock() : nullptr;
}
