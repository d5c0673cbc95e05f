// Splits phis and selects of two floats into scalars, in a way that can be undone.

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/InstIterator.h"

#include <array>

using namespace llvm;

namespace {

using Halves = std::array<Value *, 2>;

bool isPair(Type *Ty) {
  auto *Vector = dyn_cast<FixedVectorType>(Ty);
  return Vector && Vector->getNumElements() == 2 && Vector->getElementType()->isFloatTy();
}

std::optional<unsigned> laneAt(Value *Index) {
  auto *Lane = dyn_cast<ConstantInt>(Index);
  return Lane && Lane->getValue().ult(2) ? std::optional<unsigned>(Lane->getZExtValue()) : std::nullopt;
}

struct SplitPairs {
  MapVector<Instruction *, Halves> Split;
  SmallVector<Instruction *> Added;
  SmallVector<std::pair<Use *, Value *>> Changed;
  // Each with the instruction that followed it.
  SmallVector<std::pair<Instruction *, Instruction *>> Removed;

  Instruction *add(Instruction *New, BasicBlock::iterator Before) {
    New->insertBefore(Before);
    return Added.emplace_back(New);
  }

  void change(Use &U, Value *To) {
    Changed.emplace_back(&U, U.get());
    U.set(To);
  }

  void remove(Instruction *Old, Value *Replacement) {
    for (Use &U : make_early_inc_range(Old->uses()))
      change(U, Replacement);
    for (Use &U : Old->operands())
      change(U, PoisonValue::get(U->getType()));
    Removed.emplace_back(Old, Old->getNextNode());
    Old->removeFromParent();
  }

  Value *half(Value *Pair, unsigned Lane, Instruction *User) {
    while (auto *Insert = dyn_cast<InsertElementInst>(Pair)) {
      std::optional<unsigned> Inserted = laneAt(Insert->getOperand(2));
      if (!Inserted)
        break;
      if (*Inserted == Lane)
        return Insert->getOperand(1);
      Pair = Insert->getOperand(0);
    }
    if (Constant *Element = isa<Constant>(Pair) ? cast<Constant>(Pair)->getAggregateElement(Lane) : nullptr)
      return Element;
    auto *Source = dyn_cast<Instruction>(Pair);
    if (Split.contains(Source))
      return Split[Source][Lane];
    Value *Index = ConstantInt::get(Type::getInt64Ty(Pair->getContext()), Lane);
    return add(ExtractElementInst::Create(Pair, Index),
               Source ? std::next(Source->getIterator()) : User->getFunction()->getEntryBlock().getFirstInsertionPt());
  }

  explicit SplitPairs(ArrayRef<Instruction *> Choices) {
    for (Instruction *Choice : Choices)
      for (Value *&Half : Split[Choice]) {
        Instruction *Copy = add(Choice->clone(), Choice->getIterator());
        Copy->mutateType(Choice->getType()->getScalarType());
        Half = Copy;
      }
    for (auto &[Choice, Both] : Split)
      for (unsigned Lane : {0, 1})
        for (Use &U : cast<Instruction>(Both[Lane])->operands())
          if (isPair(U->getType()))
            U.set(half(U, Lane, Choice));
    for (auto &[Choice, Both] : Split)
      replace(Choice, Both);
  }

  void replace(Instruction *Choice, Halves Both) {
    for (User *Each : to_vector(Choice->users()))
      if (auto *Extract = dyn_cast<ExtractElementInst>(Each))
        if (std::optional<unsigned> Lane = laneAt(Extract->getIndexOperand()))
          remove(Extract, Both[*Lane]);
    Value *Whole = PoisonValue::get(Choice->getType());
    auto Place = isa<PHINode>(Choice) ? Choice->getParent()->getFirstInsertionPt() : Choice->getIterator();
    for (unsigned Lane : {0, 1}) {
      Value *Index = ConstantInt::get(Type::getInt64Ty(Choice->getContext()), Lane);
      Whole = add(InsertElementInst::Create(Whole, Both[Lane], Index), Place);
    }
    remove(Choice, Whole);
  }
};

} // namespace

extern "C" {

// Null if the function has nothing to split, or a pair that cannot be taken apart right where it is defined.
SplitPairs *polynest_split_pairs(Function *F) {
  SmallVector<Instruction *> Choices;
  for (Instruction &Each : instructions(F)) {
    if (!isPair(Each.getType()))
      continue;
    auto *Select = dyn_cast<SelectInst>(&Each);
    if (Each.isTerminator() || Each.getParent()->isEHPad() || (Select && Select->getCondition()->getType()->isVectorTy()))
      return nullptr;
    if (Select || isa<PHINode>(Each))
      Choices.push_back(&Each);
  }
  return Choices.empty() ? nullptr : new SplitPairs(Choices);
}

void polynest_finish_pairs(SplitPairs *Pairs, bool Undo) {
  if (Undo) {
    for (auto [Old, Next] : reverse(Pairs->Removed))
      Old->insertBefore(Next->getIterator());
    for (auto [U, Old] : reverse(Pairs->Changed))
      U->set(Old);
    for (Instruction *New : Pairs->Added)
      New->dropAllReferences();
    for (Instruction *New : Pairs->Added)
      New->eraseFromParent();
  } else {
    for (auto [Old, Next] : Pairs->Removed)
      Old->deleteValue();
  }
  delete Pairs;
}
}
