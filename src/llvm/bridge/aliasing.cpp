// Questions about memory whose answers hold across the iterations of a loop and the calls inlined into it.

#include "version.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PassManager.h"

using namespace llvm;

namespace {

// How many instructions before a region are searched for one that may release memory.
constexpr unsigned MostEarlierInstructions = 4000;

StringRef nameOf(const MDNode *Type) {
  auto *Name = Type && Type->getNumOperands() ? dyn_cast<MDString>(Type->getOperand(0)) : nullptr;
  return Name ? Name->getString() : "";
}

const MDNode *accessType(const MDNode *Tag) {
  return Tag && Tag->getNumOperands() >= 3 ? dyn_cast<MDNode>(Tag->getOperand(1)) : nullptr;
}

// Whether a tag stands for a type of C or C++. Flang's stand for the variables of one call.
bool isLanguageType(const MDNode *Tag) {
  const MDNode *Type = accessType(Tag);
  while (Type && Type->getNumOperands() > 1)
    Type = dyn_cast<MDNode>(Type->getOperand(1));
  return nameOf(Type).starts_with("Simple C");
}

bool isDescriptor(const MDNode *Tag) { return nameOf(accessType(Tag)) == "descriptor member"; }

AAMDNodes typed(MDNode *Tag) {
  AAMDNodes Tags;
  Tags.TBAA = Tag;
  return Tags;
}

// Another thread may do the releasing, once this one has told it to.
bool mayRelease(Instruction &I, const TargetLibraryInfo &Library) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (!Call)
    return I.isAtomic() || I.isVolatile();
  bool Allocates = isAllocationFn(Call, &Library) && !getReallocatedOperand(Call);
  bool IsQuiet = Call->hasFnAttr(Attribute::NoFree) && (isa<IntrinsicInst>(Call) || Call->hasFnAttr(Attribute::NoSync));
  return !Allocates && !IsQuiet && !Call->getMemoryEffects().getWithoutLoc(IRMemLocation::ErrnoMem).doesNotAccessMemory();
}

// Whether something may release memory between the definition of a pointer and the end of a block.
bool mayReleaseSince(Value *Pointer, BasicBlock *End, const TargetLibraryInfo &Library) {
  SmallVector<BasicBlock *> Pending{End};
  SmallPtrSet<BasicBlock *, 16> Seen{End};
  for (unsigned Count = 0; !Pending.empty();) {
    BasicBlock *Block = Pending.pop_back_val();
    auto At = Block->rbegin();
    for (; At != Block->rend() && &*At != Pointer; ++At)
      if (++Count > MostEarlierInstructions || mayRelease(*At, Library))
        return true;
    if (At == Block->rend())
      for (BasicBlock *Earlier : predecessors(Block))
        if (Seen.insert(Earlier).second)
          Pending.push_back(Earlier);
  }
  return false;
}

} // namespace

extern "C" {

bool polynest_may_share_object(FunctionAnalysisManager *AM, Function *F, Value *A, Value *B) {
  return !AM->getResult<AAManager>(*F).isNoAlias(MemoryLocation::getBeforeOrAfter(A), MemoryLocation::getBeforeOrAfter(B));
}

// Memory may be written as another type than it was read or written before, so types rule out this direction alone.
// Without objects, the types are all that is asked.
bool polynest_may_read_back(FunctionAnalysisManager *AM, Function *F, Value *Written, Instruction *Write, Value *Read,
                            Instruction *Load) {
  MDNode *Stored = Write->getMetadata(LLVMContext::MD_tbaa), *Loaded = Load->getMetadata(LLVMContext::MD_tbaa);
  if (!isLanguageType(Loaded) && !isDescriptor(Loaded) && !isDescriptor(Stored))
    Stored = Loaded = nullptr;
  auto From = MemoryLocation::getBeforeOrAfter(Written, typed(Stored)), To = MemoryLocation::getBeforeOrAfter(Read, typed(Loaded));
  AAResults &Everything = AM->getResult<AAManager>(*F);
  SimpleAAQueryInfo Query(Everything);
  return (Written ? Everything.alias(From, To) : AM->getResult<TypeBasedAA>(*F).alias(From, To, Query, nullptr)) != AliasResult::NoAlias;
}

// `errno` is declared as an `int`, so it never has another type.
bool polynest_may_be_errno(FunctionAnalysisManager *AM, Function *F, Value *Object, Instruction *Access) {
  MDNode *Tag = Access->getMetadata(LLVMContext::MD_tbaa);
  MemoryLocation Place = MemoryLocation::getBeforeOrAfter(Object, typed(isLanguageType(Tag) ? Tag : nullptr));
  return polynest::mayBeErrno(AM->getResult<AAManager>(*F), Place, F->getParent());
}

bool polynest_may_release(FunctionAnalysisManager *AM, Function *F, Instruction *I) {
  return mayRelease(*I, AM->getResult<TargetLibraryAnalysis>(*F));
}

// Clang calls a reference dereferenceable even though its object may be deleted while the function runs.
// Nothing may release what a `noalias` argument points to behind its back.
bool polynest_outlives(FunctionAnalysisManager *AM, Function *F, Value *Pointer, BasicBlock *Block) {
  auto *Given = dyn_cast<Argument>(Pointer);
  if (isa<Constant, AllocaInst>(Pointer) || (Given && (Given->hasNoAliasAttr() || !Given->canBeFreed())))
    return true;
  return !mayReleaseSince(Pointer, Block, AM->getResult<TargetLibraryAnalysis>(*F));
}
}
