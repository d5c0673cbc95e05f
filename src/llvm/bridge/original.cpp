// Finds whether a function can be started over, and leads all but its new code to a copy.

#include "original.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {

// The instructions before and after the regions exist twice, and a small call runs the former twice.
constexpr size_t MostDuplicated = 100;

// Whether a jump to a copy with the same arguments cannot be told from going on.
bool canPassOn(Function &F) {
  auto IsTiedToFrame = [](Argument &Each) { return Each.hasPassPointeeByValueCopyAttr() || Each.hasSwiftErrorAttr(); };
  auto NotesEntry = [&](const char *Key) { return F.hasFnAttribute(Key); };
  auto NeedsItsFunction = [](Instruction &I) {
    auto *Call = dyn_cast<CallBase>(&I);
    return I.getParent()->hasAddressTaken() ||
           (Call && (Call->cannotDuplicate() || Call->isInlineAsm() || Call->hasFnAttr(Attribute::ReturnsTwice) ||
                     is_contained({Intrinsic::returnaddress, Intrinsic::addressofreturnaddress, Intrinsic::frameaddress,
                                   Intrinsic::sponentry, Intrinsic::localescape},
                                  Call->getIntrinsicID())));
  };
  const char *EntryHooks[] = {"instrument-function-entry-inlined", "fentry-call", "patchable-function-entry",
                              "function-instrument", "xray-instruction-threshold"};
  return is_contained({CallingConv::C, CallingConv::Fast}, F.getCallingConv()) && !F.isVarArg() &&
         !F.hasPrologueData() && !F.hasFnAttribute(Attribute::SanitizeThread) &&
         !F.getFnAttribute("disable-tail-calls").getValueAsBool() && none_of(EntryHooks, NotesEntry) &&
         none_of(F.args(), IsTiedToFrame) && none_of(instructions(F), NeedsItsFunction);
}

bool canRepeat(Instruction &I) {
  if (auto *Builtin = dyn_cast<IntrinsicInst>(&I))
    return Builtin->isAssumeLikeIntrinsic() || !I.mayHaveSideEffects();
  return !isa<CallBase>(I) && !I.mayHaveSideEffects();
}

// Some of LLVM's choices follow the order of a value's uses, which cloning does not keep.
void copyUseOrders(ValueToValueMapTy &Copies) {
  for (auto [Old, New] : Copies) {
    if (!isa<Instruction, Argument, BasicBlock>(Old))
      continue;
    DenseMap<const Use *, size_t> Places;
    for (const Use &U : Old->uses())
      if (Value *Copied = Copies.lookup(U.getUser()))
        Places.try_emplace(&cast<User>(Copied)->getOperandUse(U.getOperandNo()), Places.size());
    New->sortUseList([&](const Use &Left, const Use &Right) { return Places.lookup(&Left) < Places.lookup(&Right); });
  }
}

} // namespace

std::optional<Original> Original::setAside(Function &F, ArrayRef<BasicBlock *> Entries, ArrayRef<BasicBlock *> Exits,
                                           const char *Mark) {
  SmallSetVector<BasicBlock *, 8> Before, After;
  for (BasicBlock *Entry : Entries)
    Before.insert_range(predecessors(Entry));
  for (size_t At = 0; At < Before.size(); At++)
    Before.insert_range(predecessors(Before[At]));
  After.insert_range(Exits);
  for (size_t At = 0; At < After.size(); At++)
    After.insert_range(successors(After[At]));

  SmallSetVector<BasicBlock *, 8> Repeated = Before;
  Repeated.insert_range(Entries);
  size_t Duplicated = 0;
  for (BasicBlock *Block : concat<BasicBlock *const>(Repeated, After))
    Duplicated += Block->size();
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> BackEdges;
  FindFunctionBackedges(F, BackEdges);
  auto StartsDuplicatedLoop = [&](auto Edge) {
    auto *Header = const_cast<BasicBlock *>(Edge.second);
    return Repeated.contains(Header) || After.contains(Header);
  };
  auto LeadsToAnother = [&](BasicBlock *Entry) { return Before.contains(Entry); };
  if (Duplicated > MostDuplicated || any_of(BackEdges, StartsDuplicatedLoop) || any_of(Entries, LeadsToAnother) ||
      !all_of(Repeated, [](BasicBlock *Block) { return all_of(*Block, canRepeat); }) || !canPassOn(F))
    return std::nullopt;

  Original Result;
  for (BasicBlock *From : Before)
    for (BasicBlock *To : successors(From))
      if (!Repeated.contains(To) && !After.contains(To))
        Result.Detours.emplace_back(From, To);
  ValueToValueMapTy Copies;
  Result.Copy = CloneFunction(&F, Copies);
  copyUseOrders(Copies);
  Result.Copy->setName(F.getName() + ".original");
  Result.Copy->setLinkage(GlobalValue::InternalLinkage);
  Result.Copy->addFnAttr(Mark);
  return Result;
}

void Original::takeOver(ArrayRef<BasicBlock *> Fallbacks) const {
  Function *F = Fallbacks.front()->getParent();
  IRBuilder<> Builder(BasicBlock::Create(F->getContext(), "polynest.original", F));
  if (DISubprogram *Scope = F->getSubprogram())
    Builder.SetCurrentDebugLocation(DILocation::get(F->getContext(), 0, 0, Scope));
  CallInst *Call = Builder.CreateCall(Copy, to_vector_of<Value *>(make_pointer_range(F->args())));
  Call->setCallingConv(F->getCallingConv());
  Call->setAttributes(F->getAttributes().removeFnAttributes(F->getContext()));
  Call->setTailCall();
  Builder.CreateRet(Call->getType()->isVoidTy() ? nullptr : Call);

  auto Divert = [&](BasicBlock *From, BasicBlock *To) {
    for (unsigned At = 0; At < From->getTerminator()->getNumSuccessors(); At++)
      if (From->getTerminator()->getSuccessor(At) == To) {
        To->removePredecessor(From, /*KeepOneInputPHIs=*/true);
        From->getTerminator()->setSuccessor(At, Call->getParent());
      }
  };
  for (BasicBlock *Fallback : Fallbacks)
    for (BasicBlock *From : to_vector(predecessors(Fallback)))
      Divert(From, Fallback);
  for (auto [From, To] : Detours)
    Divert(From, To);
}
