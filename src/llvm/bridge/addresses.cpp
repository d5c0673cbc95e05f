// Rewrites each address of an innermost loop as a root, which the loop does not change, plus an index and a constant.
//
// All arithmetic wraps, as that of the addresses does, so no step needs a proof.

#include "finished.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

// Of x86-64's registers, those that a counter and its end leave.
constexpr size_t MostRoots = 12;
// Bounds the recursion, which may branch at each step.
constexpr unsigned MostSteps = 64;

// Values from before the loop, each with a factor. Null stands for one.
using Sum = SmallVector<std::pair<Value *, uint64_t>, 2>;

void add(Sum &To, Value *Term, uint64_t Factor) {
  auto *Known = find_if(To, [&](auto Each) { return Each.first == Term; });
  if (Known == To.end())
    Known = &To.emplace_back(Term, 0);
  if ((Known->second += Factor) == 0)
    To.erase(Known);
}

bool areEqual(const Sum &A, const Sum &B) { return std::is_permutation(A.begin(), A.end(), B.begin(), B.end()); }

// `Base + Offset + Slope * counter + Bytes`.
struct Address {
  Value *Base = nullptr;
  Sum Offset, Slope;
  uint64_t Bytes = 0;
};

struct Reader {
  Loop &L;
  PHINode &Counter;
  Address Read;
  unsigned Steps = 0;

  // Adds `V * Scale * Factor`.
  bool integer(Value *V, Value *Scale, uint64_t Factor) {
    Value *A, *B;
    uint64_t Number;
    if (V->getType() != Counter.getType() || ++Steps > MostSteps)
      return false;
    if (V == &Counter)
      add(Read.Slope, Scale, Factor);
    else if (match(V, m_ConstantInt(Number)) && Scale)
      add(Read.Offset, Scale, Factor * Number);
    else if (match(V, m_ConstantInt(Number)))
      Read.Bytes += Factor * Number;
    else if (L.isLoopInvariant(V) && !Scale)
      add(Read.Offset, V, Factor);
    else if (L.isLoopInvariant(V))
      return false;
    else if (match(V, m_AddLike(m_Value(A), m_Value(B))))
      return integer(A, Scale, Factor) && integer(B, Scale, Factor);
    else if (match(V, m_Sub(m_Value(A), m_Value(B))))
      return integer(A, Scale, Factor) && integer(B, Scale, -Factor);
    else if (match(V, m_Shl(m_Value(A), m_ConstantInt(Number))))
      return Number < 64 && integer(A, Scale, Factor << Number);
    else if (match(V, m_Mul(m_Value(A), m_ConstantInt(Number))))
      return integer(A, Scale, Factor * Number);
    else if (match(V, m_Mul(m_Value(A), m_Value(B))) && !Scale)
      return L.isLoopInvariant(A) ? integer(B, A, Factor) : L.isLoopInvariant(B) && integer(A, B, Factor);
    else
      return false;
    return true;
  }

  bool pointer(Value *V) {
    while (!L.isLoopInvariant(V)) {
      auto *Step = dyn_cast<GetElementPtrInst>(V);
      SmallMapVector<Value *, APInt, 4> Indices;
      APInt Constant(64, 0);
      if (!Step || !Step->collectOffset(Step->getDataLayout(), 64, Indices, Constant) ||
          !all_of(Indices, [&](auto &Each) { return integer(Each.first, nullptr, Each.second.getZExtValue()); }))
        return false;
      Read.Bytes += Constant.getZExtValue();
      V = Step->getPointerOperand();
    }
    Read.Base = V;
    return !Read.Slope.empty();
  }
};

// The accesses that differ only in their constants.
struct Root {
  Address Shared;
  SmallVector<std::pair<Use *, uint64_t>> Accesses;
};

Use *addressOf(Instruction &I) {
  auto *Call = dyn_cast<IntrinsicInst>(&I);
  Intrinsic::ID Id = Call ? Call->getIntrinsicID() : Intrinsic::not_intrinsic;
  if (isa<LoadInst>(I) || Id == Intrinsic::masked_load || Id == Intrinsic::prefetch)
    return &I.getOperandUse(0);
  return isa<StoreInst>(I) || Id == Intrinsic::masked_store ? &I.getOperandUse(1) : nullptr;
}

SmallVector<Root> findRoots(Loop &L, PHINode &Counter) {
  SmallVector<Root> Roots;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block) {
      Use *Pointer = addressOf(I);
      Reader Own{L, Counter, {}};
      if (!Pointer || I.getDataLayout().getIndexTypeSizeInBits(Pointer->get()->getType()) != 64 || !Own.pointer(*Pointer))
        continue;
      Root *Known = find_if(Roots, [&](const Root &Each) {
        return Each.Shared.Base == Own.Read.Base && areEqual(Each.Shared.Offset, Own.Read.Offset) &&
               areEqual(Each.Shared.Slope, Own.Read.Slope);
      });
      (Known == Roots.end() ? Roots.emplace_back(Root{Own.Read, {}}) : *Known).Accesses.emplace_back(Pointer, Own.Read.Bytes);
    }
  return Roots;
}

struct Writer {
  Loop &L;
  PHINode &Counter;
  Value *Step;
  BasicBlock *Entry;
  IRBuilder<InstSimplifyFolder> Before{Entry, Entry->getTerminator()->getIterator(), InstSimplifyFolder(Entry->getDataLayout())};

  Value *value(const Sum &Terms) {
    Value *Total = nullptr;
    for (auto [Term, Factor] : Terms) {
      Value *Part = !Term ? Before.getInt64(Factor) : Factor == 1 ? Term : Before.CreateMul(Term, Before.getInt64(Factor));
      Total = Total ? Before.CreateAdd(Total, Part) : Part;
    }
    return Total;
  }

  // `Start + Slope * counter`, as a phi of its own. It is an integer if there is no `Start`.
  Value *stepping(Value *Start, const Sum &Slope) {
    Value *Factor = value(Slope), *First = Before.CreateMul(Counter.getIncomingValueForBlock(Entry), Factor);
    Value *Each = Before.CreateMul(Factor, Step);
    First = Start ? Before.CreatePtrAdd(Start, First) : First;
    PHINode *Phi = PHINode::Create(First->getType(), 2, "", L.getHeader()->begin());
    IRBuilder<> After(L.getLoopLatch()->getTerminator());
    Value *Next = Start ? After.CreatePtrAdd(Phi, Each) : After.CreateAdd(Phi, Each);
    for (BasicBlock *From : Counter.blocks())
      Phi->addIncoming(From == Entry ? First : Next, From);
    return Phi;
  }

  void rewrite(ArrayRef<Root> Roots) {
    SmallVector<Value *> Indices;
    SmallVector<WeakTrackingVH> Replaced;
    IRBuilder<> Top(L.getHeader(), L.getHeader()->getFirstInsertionPt());
    for (const auto &[Shared, Accesses] : Roots) {
      const Sum &Slope = Shared.Slope;
      auto IsParallel = [&](const Root &Other) { return areEqual(Other.Shared.Slope, Slope); };
      Value *Start = Shared.Offset.empty() ? Shared.Base : Before.CreatePtrAdd(Shared.Base, value(Shared.Offset));
      Value *Index = nullptr;
      if (size_t First = find_if(Roots, IsParallel) - Roots.begin(); First < Indices.size())
        Index = Indices[First];
      else if (Slope.size() == 1 && !Slope[0].first && is_contained({1u, 2u, 4u, 8u}, Slope[0].second))
        Index = Top.CreateShl(&Counter, Log2_64(Slope[0].second));
      else if (count_if(Roots, IsParallel) > 1)
        Index = stepping(nullptr, Slope);
      Indices.push_back(Index);
      Value *Moved = Index ? nullptr : stepping(Start, Slope);
      for (auto [Pointer, Bytes] : Accesses) {
        IRBuilder<> Here(cast<Instruction>(Pointer->getUser()));
        Replaced.emplace_back(Pointer->get());
        Value *Row = Index ? Here.CreatePtrAdd(Start, Index) : Moved;
        Pointer->set(Bytes ? Here.CreatePtrAdd(Row, Here.getInt64(Bytes)) : Row);
      }
    }
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(Replaced);
  }
};

} // namespace

bool polynest::reduceAddresses(Loop &L) {
  BasicBlock *Entry = L.getLoopPredecessor(), *Latch = L.getLoopLatch();
  if (!Entry || !Latch || !isa<BranchInst>(Entry->getTerminator()))
    return true;
  for (PHINode &Counter : L.getHeader()->phis()) {
    Value *Step;
    if (!Counter.getType()->isIntegerTy(64) ||
        !match(Counter.getIncomingValueForBlock(Latch), m_Add(m_Specific(&Counter), m_Value(Step))) || !isa<ConstantInt>(Step))
      continue;
    SmallVector<Root> Roots = findRoots(L, Counter);
    if (Roots.empty())
      continue;
    if (Roots.size() <= MostRoots)
      Writer{L, Counter, Step, Entry}.rewrite(Roots);
    return Roots.size() <= MostRoots;
  }
  return true;
}

bool polynest::hasFewInvariants(Loop &L) {
  SmallPtrSet<Value *, 16> Invariants;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : make_range(Block->getFirstNonPHIIt(), Block->end()))
      for (Value *Operand : I.operand_values())
        if (Operand->getType()->isIntOrPtrTy() && !isa<Constant>(Operand) && L.isLoopInvariant(Operand))
          Invariants.insert(Operand);
  return Invariants.size() <= MostRoots;
}
