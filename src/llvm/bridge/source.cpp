// What LLVM knows of a value's name in the source, and of the dominator tree's shape.

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/PassManager.h"

using namespace llvm;

extern "C" {

// The name of a source variable that holds exactly this value, or null. LLVM keeps the text.
const char *polynest_variable_name(Value *V, size_t *Length) {
  StringRef Name;
  if (auto *Global = dyn_cast<GlobalVariable>(V)) {
    SmallVector<DIGlobalVariableExpression *, 1> Variables;
    Global->getDebugInfo(Variables);
    if (!Variables.empty())
      Name = Variables.front()->getVariable()->getName();
  } else if (!isa<Constant>(V)) {
    SmallVector<DbgVariableRecord *, 2> Records;
    findDbgUsers(V, Records);
    for (DbgVariableRecord *Record : Records)
      if (Name.empty() && !Record->getExpression()->isComplex())
        Name = Record->getVariable()->getName();
  }
  *Length = Name.size();
  return Name.data();
}

BasicBlock *polynest_immediate_dominator(FunctionAnalysisManager *AM, Function *F, BasicBlock *B) {
  DomTreeNode *Node = AM->getResult<DominatorTreeAnalysis>(*F).getNode(B);
  return Node && Node->getIDom() ? Node->getIDom()->getBlock() : nullptr;
}
}
