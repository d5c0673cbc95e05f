// Tells the calls that get memory from the heap and give it back, where LLVM itself would be free to drop them.

#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/PassManager.h"

using namespace llvm;

extern "C" {

// Mirrors `Heap` in allocation.rs.
enum class Heap : uint32_t { Other, Allocates, AllocatesZeros, Frees };

Heap polynest_heap_call(FunctionAnalysisManager *AM, Function *F, CallBase *Call) {
  const TargetLibraryInfo *Library = &AM->getResult<TargetLibraryAnalysis>(*F);
  if (Call->arg_empty() || getReallocatedOperand(Call))
    return Heap::Other;
  if (getFreedOperand(Call, Library) == Call->getArgOperand(0))
    return Heap::Frees;
  Constant *First = getInitialValueOfAllocation(Call, Library, Type::getInt8Ty(F->getContext()));
  if (!First || !isRemovableAlloc(Call, Library))
    return Heap::Other;
  if (isa<UndefValue>(First))
    return Heap::Allocates;
  return First->isNullValue() && Call->hasFnAttr(Attribute::AllocSize) ? Heap::AllocatesZeros : Heap::Other;
}

// The arguments whose product is the size in bytes; the second may be null.
void polynest_allocation_size(CallBase *Call, Value *Factors[2]) {
  auto [Size, Count] = Call->getFnAttr(Attribute::AllocSize).getAllocSizeArgs();
  Factors[0] = Call->getArgOperand(Size);
  Factors[1] = Count ? Call->getArgOperand(*Count) : nullptr;
}
}
