// Tells the calls that get memory from the heap and give it back, where LLVM itself would be free to drop them.

#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/PassManager.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

extern "C" {

// Mirrors `Heap` in allocation.rs.
enum class Heap : uint32_t { Other, Allocates, AllocatesZeros, Frees };

Heap polynest_heap_call(FunctionAnalysisManager *AM, Function *F, CallBase *Call) {
  const TargetLibraryInfo *Library = &AM->getResult<TargetLibraryAnalysis>(*F);
  // An allocator that the program itself defines may well be there to count its calls.
  Function *Callee = Call->getCalledFunction();
  if (!Callee || !Callee->isDeclaration() || Call->arg_empty() || getReallocatedOperand(Call))
    return Heap::Other;
  if (getFreedOperand(Call, Library) == Call->getArgOperand(0))
    return Heap::Frees;
  Constant *First = getInitialValueOfAllocation(Call, Library, Type::getInt8Ty(F->getContext()));
  if (!First || !isRemovableAlloc(Call, Library) || !Call->hasFnAttr(Attribute::AllocSize))
    return Heap::Other;
  // Another alignment than a power of two makes the call fail.
  if (Value *Alignment = getAllocAlignment(Call, Library); Alignment && !match(Alignment, PatternMatch::m_Power2()))
    return Heap::Other;
  if (isa<UndefValue>(First))
    return Heap::Allocates;
  return First->isNullValue() ? Heap::AllocatesZeros : Heap::Other;
}

// The arguments whose product is the size in bytes; the second may be null.
void polynest_allocation_size(CallBase *Call, Value *Factors[2]) {
  auto [Size, Count] = Call->getFnAttr(Attribute::AllocSize).getAllocSizeArgs();
  Factors[0] = Call->getArgOperand(Size);
  Factors[1] = Count ? Call->getArgOperand(*Count) : nullptr;
}
}
