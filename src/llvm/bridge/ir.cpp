// The parts of the IR that LLVM's C interface leaves out.

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

extern "C" {

// Reports each variable index with its scale in bytes, and the constant part with a null index.
bool polynest_gep_terms(Function *F, Value *V, void *List, void (*Add)(void *, Value *, int64_t)) {
  auto *Gep = dyn_cast<GEPOperator>(V);
  const DataLayout &Layout = F->getDataLayout();
  if (!Gep || !Gep->getType()->isPointerTy() || Layout.getIndexTypeSizeInBits(Gep->getType()) != 64)
    return false;
  SmallMapVector<Value *, APInt, 4> Variables;
  APInt Constant(64, 0);
  if (!Gep->collectOffset(Layout, 64, Variables, Constant))
    return false;
  Add(List, nullptr, Constant.getSExtValue());
  for (auto &[Index, Scale] : Variables)
    Add(List, Index, Scale.getSExtValue());
  return true;
}

// Bits: 1 nsw, 2 nuw, 4 exact, 8 disjoint, 16 nneg, 32 samesign.
unsigned polynest_integer_flags(Value *V) {
  auto *I = dyn_cast<Instruction>(V);
  if (!I)
    return 0;
  unsigned Flags = 0;
  if (isa<OverflowingBinaryOperator>(I) || isa<TruncInst>(I))
    Flags |= I->hasNoSignedWrap() | I->hasNoUnsignedWrap() << 1;
  if (isa<PossiblyExactOperator>(I))
    Flags |= I->isExact() << 2;
  if (auto *Or = dyn_cast<PossiblyDisjointInst>(I))
    Flags |= Or->isDisjoint() << 3;
  if (isa<PossiblyNonNegInst>(I))
    Flags |= I->hasNonNeg() << 4;
  if (auto *Compare = dyn_cast<ICmpInst>(I))
    Flags |= Compare->hasSameSign() << 5;
  return Flags;
}

// Bits: 1 reads, 2 writes, 4 may throw or not return, 8 convergent or otherwise pinned, 16 writes errno at most.
unsigned polynest_call_effects(CallBase *Call) {
  MemoryEffects Effects = Call->getMemoryEffects();
  bool Pinned = Call->isConvergent() || Call->cannotDuplicate() || Call->isInlineAsm() || Call->hasOperandBundles() ||
                Call->isStrictFP() || Call->hasFnAttr(Attribute::ReturnsTwice);
  bool ErrnoOnly = Effects.getWithoutLoc(IRMemLocation::ErrnoMem).doesNotAccessMemory();
  return !Effects.onlyWritesMemory() | !Effects.onlyReadsMemory() << 1 |
         (Call->mayThrow() || !Call->willReturn()) << 2 | Pinned << 3 | ErrnoOnly << 4;
}

bool polynest_is_thread_dependent(Value *V) { return isa<Constant>(V) && cast<Constant>(V)->isThreadDependent(); }
bool polynest_intrinsic_is_elementwise(unsigned Id) { return isTriviallyVectorizable(Id); }
bool polynest_intrinsic_keeps_scalar(unsigned Id, unsigned Operand) {
  return isVectorIntrinsicWithScalarOpAtArg(Id, Operand, nullptr);
}

Value *polynest_build_intrinsic(IRBuilder<> *Builder, unsigned Id, Type *Result, Value **Operands, size_t Count) {
  return Builder->CreateIntrinsic(Result, Id, ArrayRef(Operands, Count));
}

Value *polynest_build_splat(IRBuilder<> *Builder, Value *Element, unsigned Lanes, bool Scalable) {
  return Builder->CreateVectorSplat(ElementCount::get(Lanes, Scalable), Element);
}

// A vector of pointers makes a gather or scatter.
Value *polynest_build_masked_load(IRBuilder<> *Builder, Type *Ty, Value *Address, unsigned Alignment, Value *Mask) {
  Value *Zero = Constant::getNullValue(Ty);
  if (Address->getType()->isVectorTy())
    return Builder->CreateMaskedGather(Ty, Address, Align(Alignment), Mask, Zero);
  return Builder->CreateMaskedLoad(Ty, Address, Align(Alignment), Mask, Zero);
}

Value *polynest_build_masked_store(IRBuilder<> *Builder, Value *Stored, Value *Address, unsigned Alignment,
                                   Value *Mask) {
  if (Address->getType()->isVectorTy())
    return Builder->CreateMaskedScatter(Stored, Address, Align(Alignment), Mask);
  return Builder->CreateMaskedStore(Stored, Address, Align(Alignment), Mask);
}

// A copy of the instruction with its first operands replaced, and no metadata that ties it to its old place.
Value *polynest_build_copy(IRBuilder<> *Builder, Instruction *Original, Value **Operands, size_t Count) {
  Instruction *Copy = Original->clone();
  for (size_t Index = 0; Index < Count; ++Index)
    Copy->setOperand(Index, Operands[Index]);
  Copy->dropUnknownNonDebugMetadata();
  Copy->setMetadata(LLVMContext::MD_DIAssignID, nullptr);
  Copy->dropPoisonGeneratingAnnotations();
  Copy->dropUBImplyingAttrsAndMetadata();
  if (auto *Call = dyn_cast<CallInst>(Copy))
    Call->setTailCall(false);
  Copy->setDebugLoc(Builder->getCurrentDebugLocation());
  return Builder->Insert(Copy);
}

// Returns null for a valid function, else the verifier's message, which the caller frees.
char *polynest_verify(Function *F) {
  std::string Message;
  raw_string_ostream Stream(Message);
  return verifyFunction(*F, &Stream) ? strdup(Message.c_str()) : nullptr;
}
}
