// Builds empty inline assembly, through which LLVM can neither look nor move code.

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"

using namespace llvm;

// Gives `Operand` back in a register that `Constraints` names. What `Stays` is never moved, merged or dropped.
extern "C" Value *polynest_build_barrier(IRBuilder<> *Builder, Value *Operand, const char *Constraints, bool Stays) {
  FunctionType *Ty = FunctionType::get(Operand->getType(), {Operand->getType()}, false);
  CallInst *Call = Builder->CreateCall(InlineAsm::get(Ty, "", Constraints, Stays), {Operand});
  Call->setMemoryEffects(Stays ? MemoryEffects::inaccessibleMemOnly() : MemoryEffects::none());
  Call->setDoesNotThrow();
  Call->addFnAttr(Attribute::WillReturn);
  return Call;
}
