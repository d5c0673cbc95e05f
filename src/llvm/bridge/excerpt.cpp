// Copies one innermost loop into a module of its own, with what LLVM's loop passes would read around it: the values that
// it uses, the conditions that lead to it, and the counters of the loop around it. Its size does not grow with the function's.

#include "forecast.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/VFABIDemangler.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace {

// The dominators whose conditions are kept, and the length of a chain of operands outside the loop.
constexpr unsigned MostDominators = 48;
constexpr unsigned LongestChain = 16;

struct Declarer final : ValueMaterializer {
  Module &Into;

  explicit Declarer(Module &Into) : Into(Into) {}

  Value *materialize(Value *Old) override {
    if (isa<BlockAddress, DSOLocalEquivalent, NoCFIValue>(Old))
      return PoisonValue::get(Old->getType());
    auto *Global = dyn_cast<GlobalValue>(Old);
    if (!Global)
      return nullptr;
    if (GlobalValue *Known = Into.getNamedValue(Global->getName()))
      return Known;
    if (auto *Callee = dyn_cast<Function>(Global)) {
      Function *New = Function::Create(Callee->getFunctionType(), GlobalValue::ExternalLinkage,
                                       Callee->getAddressSpace(), Callee->getName(), &Into);
      New->setAttributes(Callee->getAttributes());
      New->setCallingConv(Callee->getCallingConv());
      return New;
    }
    auto *Variable = dyn_cast<GlobalVariable>(Global);
    auto *New = new GlobalVariable(Into, Variable ? Variable->getValueType() : Type::getInt8Ty(Into.getContext()),
                                   Variable && Variable->isConstant(), GlobalValue::ExternalLinkage, nullptr,
                                   Global->getName(), nullptr, Global->getThreadLocalMode(), Global->getAddressSpace());
    New->setAlignment(Variable ? Variable->getAlign() : MaybeAlign());
    return New;
  }
};

class Copier {
  Loop &L;
  Loop *Outer;
  DominatorTree &Dominators;
  Module &Into;
  Declarer Globals;
  Function *Copy;
  ValueToValueMapTy Constants;
  DenseMap<Value *, Value *> Copies;
  DenseMap<BasicBlock *, BasicBlock *> Blocks;
  // `After` stands for the rest of the outer loop's body, and `Done` for all other code.
  BasicBlock *Entry, *After, *Done;
  SmallVector<std::pair<PHINode *, PHINode *>> Counters;

  BasicBlock *addBlock() {
    BasicBlock *New = BasicBlock::Create(Into.getContext(), "", Copy);
    IRBuilder<>(New).CreateRetVoid();
    return New;
  }

  static void end(BasicBlock *Block, Instruction *Terminator) {
    Block->getTerminator()->eraseFromParent();
    Terminator->insertInto(Block, Block->end());
  }

  // A call that LLVM can neither see through nor move.
  Value *opaque(Type *Result, ArrayRef<Value *> Arguments, BasicBlock *Block) {
    auto Types = to_vector(map_range(Arguments, [](Value *Each) { return Each->getType(); }));
    Function *Callee = Function::Create(FunctionType::get(Result, Types, false), GlobalValue::ExternalLinkage, "", &Into);
    Callee->setOnlyAccessesInaccessibleMemory();
    Callee->setDoesNotThrow();
    Callee->setWillReturn();
    return CallInst::Create(Callee, Arguments, "", Block->getTerminator()->getIterator());
  }

  BasicBlock *placeOf(Instruction *Old) {
    if (BasicBlock *Kept = Blocks.lookup(Old->getParent()); Kept && !L.contains(Old))
      return Kept;
    if (!Outer || !Outer->contains(Old))
      return Entry;
    return Dominators.properlyDominates(Old->getParent(), L.getHeader()) ? Blocks[Outer->getHeader()] : After;
  }

  Instruction *bare(Instruction &Old) {
    Instruction *New = Old.clone();
    for (unsigned Kind : {LLVMContext::MD_DIAssignID, LLVMContext::MD_callees})
      New->setMetadata(Kind, nullptr);
    SmallVector<std::string> Variants;
    if (auto *Call = dyn_cast<CallInst>(&Old))
      VFABI::getVectorVariantNames(*Call, Variants);
    for (StringRef Variant : Variants)
      if (Function *Declared = Old.getModule()->getFunction(Variant.split('(').second.rtrim(')')))
        Globals.materialize(Declared);
    return New;
  }

  // Copies a value from outside the loop when it is first used.
  Value *value(Value *Old, unsigned Depth = 0) {
    if (Value *Known = Copies.lookup(Old))
      return Known;
    if (isa<Constant>(Old))
      return MapValue(Old, Constants, RF_NoModuleLevelChanges, nullptr, &Globals);
    auto *Source = dyn_cast<Instruction>(Old);
    if (!Source)
      return Old;
    Value *New = outside(Source, Depth);
    return Copies[Old] = New;
  }

  Value *outside(Instruction *Old, unsigned Depth) {
    BasicBlock *Place = placeOf(Old);
    auto *Phi = dyn_cast<PHINode>(Old);
    if (Phi && Outer && Phi->getParent() == Outer->getHeader())
      return Counters.emplace_back(Phi, PHINode::Create(Phi->getType(), 2, "", Place->begin())).second;
    // LLVM would drop the accesses to a new object that the excerpt only reads, or only writes.
    bool IsObject = isa<AllocaInst>(Old) || isNoAliasCall(Old);
    if (IsObject || Phi || Old->isTerminator() || Old->isEHPad() || Depth > LongestChain) {
      auto *Unknown = cast<CallInst>(opaque(Old->getType(), {}, Place));
      if (IsObject) {
        bool CanBeNull, CanBeFreed;
        uint64_t Bytes = Old->getPointerDereferenceableBytes(Into.getDataLayout(), CanBeNull, CanBeFreed);
        AttrBuilder Known(Into.getContext());
        Known.addAttribute(Attribute::NoAlias).addAlignmentAttr(Old->getPointerAlignment(Into.getDataLayout()));
        Unknown->addRetAttrs(Known.addDereferenceableAttr(CanBeNull ? 0 : Bytes));
      }
      return Unknown;
    }
    Instruction *New = bare(*Old);
    for (Use &Operand : New->operands())
      Operand.set(value(Operand, Depth + 1));
    New->insertBefore(Place->getTerminator()->getIterator());
    return New;
  }

  // Goes on to `Next` under the condition on which `From` leads to `To`, if it has one.
  void link(BasicBlock *From, BasicBlock *To, BasicBlock *Next) {
    auto *Branch = dyn_cast<BranchInst>(From->getTerminator());
    // What the latch uses of a block that it cannot be reached without must stay defined.
    bool Skips = Outer && Outer->contains(From) && !Dominators.dominates(To, Outer->getLoopLatch());
    BasicBlock *Other = Skips ? After : Done;
    if (Branch && Branch->isConditional())
      for (unsigned Side : {0, 1})
        if (Dominators.dominates(BasicBlockEdge(From, Branch->getSuccessor(Side)), To))
          return end(Blocks[From],
                     BranchInst::Create(Side ? Other : Next, Side ? Next : Other, value(Branch->getCondition())));
    end(Blocks[From], BranchInst::Create(Next));
  }

  // What the loop hands on must stay in use.
  void copyExit(BasicBlock *Exit) {
    BasicBlock *New = Blocks[Exit];
    if (LandingPadInst *Pad = Exit->getLandingPadInst())
      LandingPadInst::Create(Pad->getType(), 0, "", New->begin())->setCleanup(true);
    for (PHINode &Phi : Exit->phis()) {
      PHINode *Result = PHINode::Create(Phi.getType(), 1, "", New->begin());
      for (auto [Incoming, From] : zip(Phi.incoming_values(), Phi.blocks()))
        if (L.contains(From))
          Result->addIncoming(value(Incoming), Blocks[From]);
      opaque(Type::getVoidTy(Into.getContext()), Result, New);
    }
    end(New, BranchInst::Create(Outer && Outer->contains(Exit) ? After : Done));
  }

  void copyLoop() {
    SmallVector<BasicBlock *> Exits;
    L.getUniqueExitBlocks(Exits);
    for (BasicBlock *Block : concat<BasicBlock *const>(L.getBlocks(), Exits))
      Blocks[Block] = addBlock();
    for (BasicBlock *Block : L.blocks()) {
      Blocks[Block]->getTerminator()->eraseFromParent();
      for (Instruction &Old : *Block) {
        Instruction *New = bare(Old);
        New->insertInto(Blocks[Block], Blocks[Block]->end());
        Copies[&Old] = New;
      }
    }
    for (BasicBlock *Block : L.blocks())
      for (Instruction &New : *Blocks[Block]) {
        for (Use &Operand : New.operands())
          Operand.set(isa<BasicBlock>(Operand) ? Blocks[cast<BasicBlock>(Operand)] : value(Operand));
        if (auto *Phi = dyn_cast<PHINode>(&New))
          for (unsigned At : seq(Phi->getNumIncomingValues()))
            Phi->setIncomingBlock(At, Blocks[Phi->getIncomingBlock(At)]);
      }
    for (BasicBlock *Exit : Exits)
      copyExit(Exit);
    // What else an exit computes belongs in `After`, which all exits lead to.
    for (BasicBlock *Exit : Exits)
      Blocks.erase(Exit);
  }

  void closeOuterLoop() {
    BasicBlock *Header = Blocks[Outer->getHeader()], *Before = Header->getSinglePredecessor();
    auto *Latch = dyn_cast<BranchInst>(Outer->getLoopLatch()->getTerminator());
    bool IsTested = Latch && Latch->isConditional();
    bool RepeatsIfTrue = !IsTested || Latch->getSuccessor(0) == Outer->getHeader();
    Value *Test = IsTested ? value(Latch->getCondition()) : opaque(Type::getInt1Ty(Into.getContext()), {}, After);
    end(After, BranchInst::Create(RepeatsIfTrue ? Header : Done, RepeatsIfTrue ? Done : Header, Test));
    if (IsTested)
      After->getTerminator()->copyMetadata(*Latch, LLVMContext::MD_prof);
    // A counter's values may bring in more counters.
    while (!Counters.empty()) {
      auto [Old, New] = Counters.pop_back_val();
      New->addIncoming(value(Old->getIncomingValueForBlock(Outer->getLoopPreheader())), Before);
      New->addIncoming(value(Old->getIncomingValueForBlock(Outer->getLoopLatch())), After);
    }
  }

public:
  Copier(Loop &L, DominatorTree &Dominators, Module &Into)
      : L(L), Outer(L.getParentLoop()), Dominators(Dominators), Into(Into), Globals(Into) {
    if (Outer && !(Outer->getLoopPreheader() && Outer->getLoopLatch()))
      Outer = nullptr;
  }

  void run(AssumptionCache &Assumptions) {
    Function &Source = *L.getHeader()->getParent();
    auto *Signature = FunctionType::get(Type::getVoidTy(Into.getContext()), Source.getFunctionType()->params(), false);
    Copy = Function::Create(Signature, GlobalValue::ExternalLinkage, "polynest.excerpt", &Into);
    Copy->setAttributes(Source.getAttributes().removeAttributesAtIndex(Into.getContext(), AttributeList::ReturnIndex));
    for (Attribute::AttrKind Untrue : {Attribute::NoReturn, Attribute::Memory, Attribute::AllocKind, Attribute::AllocSize})
      Copy->removeFnAttr(Untrue);
    if (Source.hasPersonalityFn())
      Copy->setPersonalityFn(cast<Constant>(value(Source.getPersonalityFn())));
    if (auto Count = Source.getEntryCount())
      Copy->setEntryCount(*Count);
    for (auto [Old, New] : zip(Source.args(), Copy->args())) {
      New.removeAttr(Attribute::Returned);
      Copies[&Old] = &New;
    }

    // From the loop's preheader back towards the function's entry.
    SmallVector<BasicBlock *> Path;
    for (DomTreeNode *Node = Dominators[L.getHeader()]->getIDom(); Node; Node = Node->getIDom()) {
      bool IsInOuter = Outer && Outer->contains(Node->getBlock());
      if (Path.size() < MostDominators || (IsInOuter && Node->getBlock() == Outer->getHeader()))
        Path.push_back(Node->getBlock());
      else if (!IsInOuter)
        break;
    }
    Entry = addBlock();
    for (BasicBlock *Block : reverse(Path))
      Blocks[Block] = addBlock();
    After = addBlock();
    Done = addBlock();
    end(Entry, BranchInst::Create(Blocks[Path.back()]));
    copyLoop();
    for (unsigned At : seq(Path.size())) {
      BasicBlock *To = At ? Path[At - 1] : L.getHeader();
      link(Path[At], To, Blocks[To]);
    }
    for (auto &Each : Assumptions.assumptions())
      if (auto *Assume = cast_or_null<Instruction>(static_cast<Value *>(Each)); Assume && is_contained(Path, Assume->getParent()))
        value(Assume);
    if (Outer)
      closeOuterLoop();
    stripDebugInfo(*Copy);
  }
};

bool canCopy(Loop &L) {
  return L.getLoopPreheader() && all_of(L.blocks(), [](BasicBlock *Block) {
           auto *Invoke = dyn_cast<InvokeInst>(Block->getTerminator());
           return Invoke ? Invoke->getUnwindDest()->isLandingPad() : isa<BranchInst, SwitchInst>(Block->getTerminator());
         });
}

} // namespace

// Bitcode is the one way from one context to another.
std::unique_ptr<Module> polynest::excerpt(Loop &L, FunctionAnalysisManager &AM, LLVMContext &Context) {
  if (!canCopy(L))
    return nullptr;
  Function &Source = *L.getHeader()->getParent();
  SmallVector<char, 0> Bytes;
  {
    Module Draft("excerpt", Source.getContext());
    Draft.setTargetTriple(Source.getParent()->getTargetTriple());
    Draft.setDataLayout(Source.getDataLayout());
    Copier(L, AM.getResult<DominatorTreeAnalysis>(Source), Draft).run(AM.getResult<AssumptionAnalysis>(Source));
    if (verifyModule(Draft))
      return nullptr;
    BitcodeWriter Writer(Bytes);
    Writer.writeModule(Draft);
    Writer.writeStrtab();
  }
  return expectedToOptional(parseBitcodeFile(MemoryBufferRef(StringRef(Bytes.data(), Bytes.size()), "excerpt"), Context))
      .value_or(nullptr);
}
