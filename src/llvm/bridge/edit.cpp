// Finishes generated functions: their arguments and their debug information.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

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

// Replaces a function that nothing calls yet by one without the arguments that it does not use.
Function *polynest_drop_unused_arguments(Function *Old) {
  SmallVector<Argument *> Used;
  SmallVector<Type *> Types;
  for (Argument &Each : Old->args())
    if (!Each.use_empty()) {
      Used.push_back(&Each);
      Types.push_back(Each.getType());
    }
  Function *New = Function::Create(FunctionType::get(Old->getReturnType(), Types, false), Old->getLinkage());
  Old->getParent()->getFunctionList().insert(Old->getIterator(), New);
  New->copyAttributesFrom(Old);
  New->takeName(Old);
  New->splice(New->begin(), Old);
  for (auto [From, To] : zip(Used, New->args()))
    From->replaceAllUsesWith(&To);
  Old->eraseFromParent();
  return New;
}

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
