// Gives a loop an inner twin for the iterations up to its next rare event. ../../lulls.rs has the shape.

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

class Lull {
  // The header keeps only its phis. `Body` has the rest of it, after phis that take their place.
  BasicBlock *Header, *Body, *Latch;
  SmallSetVector<BasicBlock *, 16> Quiet;
  SmallPtrSet<BasicBlock *, 16> InLoop;
  SmallVector<std::pair<PHINode *, PHINode *>> Carried;
  IRBuilder<> Builder;
  // The scan's copies, and whether it ends at the iteration that they are for.
  DenseMap<Value *, Value *> Scanned;
  Value *Stops;

  BasicBlock *block(const Twine &Name) { return BasicBlock::Create(Header->getContext(), Name, Header->getParent(), Body); }
  bool isRare(BasicBlock *Block) { return InLoop.contains(Block) && Block != Header && !Quiet.contains(Block); }

  Value *scanned(Value *Original) {
    auto *Own = dyn_cast<Instruction>(Original);
    if (!Own || !Quiet.contains(Own->getParent()))
      return Original;
    if (Value *Known = Scanned.lookup(Own))
      return Known;
    if (auto *Phi = dyn_cast<PHINode>(Own)) {
      auto From = find_if(Phi->blocks(), [&](BasicBlock *Each) { return Quiet.contains(Each); });
      return scanned(Phi->getIncomingValueForBlock(*From));
    }
    Instruction *Copy = Own->clone();
    for (Use &Operand : Copy->operands())
      Operand = scanned(Operand);
    // The source may not come to compute this, so it must neither trap nor be poison.
    Copy->dropPoisonGeneratingAnnotations();
    Copy->dropUBImplyingAttrsAndMetadata();
    if (Copy->isIntDivRem() && !isa<ConstantInt>(Copy->getOperand(1))) {
      Value *Divisor = Builder.CreateFreeze(Copy->getOperand(1)), *One = ConstantInt::get(Divisor->getType(), 1);
      Value *IsUnusual = Builder.CreateICmpSLT(Divisor, One);
      Copy->setOperand(1, Builder.CreateSelect(IsUnusual, One, Divisor));
      Stops = Builder.CreateOr(IsUnusual, Stops);
    }
    return Scanned[Own] = Builder.Insert(Copy);
  }

  void stopIfTaken(BranchInst *Branch, bool IsFirstSide) {
    Value *Holds = Builder.CreateFreeze(scanned(Branch->getCondition()));
    Stops = Builder.CreateOr(IsFirstSide ? Holds : Builder.CreateNot(Holds), Stops);
  }

  // Counts the iterations before the first that has an event or is the last.
  PHINode *scan(BasicBlock *Scan, BasicBlock *After, ArrayRef<Value *> Counters) {
    Builder.SetInsertPoint(Scan);
    PHINode *Count = Builder.CreatePHI(Builder.getInt64Ty(), 2, "lull");
    Count->addIncoming(Builder.getInt64(0), Header);
    for (auto [Start, Current] : Carried)
      if (is_contained(Counters, Start)) {
        PHINode *Copy = Builder.CreatePHI(Start->getType(), 2);
        Copy->addIncoming(Start, Header);
        Scanned[Current] = Copy;
      }
    for (BasicBlock *Block : Quiet)
      for (auto [At, Next] : enumerate(successors(Block)))
        if (Block == Latch ? Next != Header : isRare(Next))
          stopIfTaken(cast<BranchInst>(Block->getTerminator()), At == 0);
    for (auto [Start, Current] : Carried)
      if (is_contained(Counters, Start)) {
        Value *Next = scanned(Start->getIncomingValueForBlock(Latch));
        cast<PHINode>(Scanned[Current])->addIncoming(Next, Scan);
      }
    Count->addIncoming(Builder.CreateNSWAdd(Count, Builder.getInt64(1)), Scan);
    Builder.CreateCondBr(Stops, After, Scan);
    return Count;
  }

  void copy(ValueToValueMapTy &Copies, SmallVectorImpl<BasicBlock *> &Blocks) {
    for (BasicBlock *Block : Quiet) {
      Blocks.push_back(CloneBasicBlock(Block, Copies, ".lull", Header->getParent()));
      Blocks.back()->moveBefore(Body);
      Copies[Block] = Blocks.back();
      for (PHINode &Phi : Blocks.back()->phis())
        Phi.removeIncomingValueIf([&](unsigned At) { return !Quiet.contains(Phi.getIncomingBlock(At)); }, false);
    }
    remapInstructionsInBlocks(Blocks, Copies);
    SmallVector<MDNode *> Scopes;
    identifyNoAliasScopesToClone(Quiet.getArrayRef(), Scopes);
    cloneAndAdaptNoAliasScopes(Scopes, Blocks, Header->getContext(), "lull");
  }

  static Value *copyOf(ValueToValueMapTy &Copies, Value *Original) {
    Value *Copy = Copies.lookup(Original);
    return Copy ? Copy : Original;
  }

  // The twin has no way to an event, and keeps the exits of checks.
  void reroute(ValueToValueMapTy &Copies, BasicBlock *Block) {
    auto *Copy = cast<BasicBlock>(Copies[Block]);
    for (BasicBlock *Next : successors(Block))
      if (!InLoop.contains(Next))
        for (PHINode &Phi : Next->phis())
          Phi.addIncoming(copyOf(Copies, Phi.getIncomingValueForBlock(Block)), Copy);
    for (auto [At, Next] : enumerate(successors(Block)))
      if (isRare(Next)) {
        Instruction *Jump = Copy->getTerminator();
        BranchInst::Create(Jump->getSuccessor(1 - At), Copy)->setDebugLoc(Jump->getDebugLoc());
        Jump->eraseFromParent();
      }
  }

public:
  Lull(ArrayRef<BasicBlock *> Blocks, const Loop &Whole)
      : Header(Whole.getHeader()), Latch(Whole.getLoopLatch()), InLoop(llvm::from_range, Whole.blocks()),
        Builder(Header->getContext()), Stops(Builder.getFalse()) {
    Body = Header->splitBasicBlock(Header->getFirstNonPHIIt(), Header->getName() + ".step");
    InLoop.insert(Body);
    for (BasicBlock *Block : Blocks)
      Quiet.insert(Block == Header ? Body : Block);
    for (PHINode &Start : Header->phis()) {
      PHINode *Current = PHINode::Create(Start.getType(), 2, Start.getName(), Body->getFirstNonPHIIt());
      Start.replaceAllUsesWith(Current);
      Carried.emplace_back(&Start, Current);
    }
  }

  // The headers of the scan and of the twin.
  std::pair<BasicBlock *, BasicBlock *> add(ArrayRef<Value *> Counters) {
    BasicBlock *Scan = block("lull.scan"), *Fork = block("lull.fork"), *Entry = block("lull.entry"), *Exit = block("lull.exit");
    Builder.SetCurrentDebugLocation(Latch->getTerminator()->getDebugLoc());
    Header->getTerminator()->setSuccessor(0, Scan);
    PHINode *Count = scan(Scan, Fork, Counters);
    Builder.SetInsertPoint(Fork);
    Builder.CreateCondBr(Builder.CreateICmpSGT(Count, Builder.getInt64(0)), Entry, Body);

    ValueToValueMapTy Copies;
    SmallVector<BasicBlock *> Blocks;
    copy(Copies, Blocks);
    for (BasicBlock *Block : Quiet)
      if (Block != Latch)
        reroute(Copies, Block);
    auto *First = cast<BasicBlock>(Copies[Body]), *Last = cast<BasicBlock>(Copies[Latch]);
    for (auto [Start, Current] : Carried) {
      Value *Next = copyOf(Copies, Start->getIncomingValueForBlock(Latch));
      cast<PHINode>(Copies[Current])->addIncoming(Start, Entry);
      cast<PHINode>(Copies[Current])->addIncoming(Next, Last);
      Current->addIncoming(Start, Fork);
      Current->addIncoming(Next, Exit);
    }
    PHINode *Step = PHINode::Create(Count->getType(), 2, "step", First->begin());
    Last->getTerminator()->eraseFromParent();
    Builder.SetInsertPoint(Last);
    Value *Next = Builder.CreateNSWAdd(Step, Builder.getInt64(1));
    BranchInst *Repeat = Builder.CreateCondBr(Builder.CreateICmpSLT(Next, Count), First, Exit);
    Repeat->copyMetadata(*Latch->getTerminator(), {LLVMContext::MD_loop});
    Step->addIncoming(Builder.getInt64(0), Entry);
    Step->addIncoming(Next, Last);
    for (auto [From, To] : {std::pair(Entry, First), std::pair(Exit, Body)}) {
      Builder.SetInsertPoint(From);
      Builder.CreateBr(To);
    }
    return {Scan, First};
  }
};

} // namespace

// The first quiet block is the loop's header. The loop is in simple and LCSSA form, which passes have to restore.
extern "C" void polynest_add_lull(BasicBlock *const *Quiet, size_t QuietCount, Value *const *Counters, size_t CounterCount,
                                  const char *ScanHint, const char *TwinHint, unsigned Number) {
  Function &F = *Quiet[0]->getParent();
  DominatorTree Tree(F);
  LoopInfo Before(Tree);
  auto [Scan, Twin] = Lull(ArrayRef(Quiet, QuietCount), *Before.getLoopFor(Quiet[0])).add(ArrayRef(Counters, CounterCount));
  Tree.recalculate(F);
  LoopInfo After(Tree);
  addStringMetadataToLoop(After.getLoopFor(Scan), ScanHint, 1);
  addStringMetadataToLoop(After.getLoopFor(Twin), TwinHint, Number);
}
