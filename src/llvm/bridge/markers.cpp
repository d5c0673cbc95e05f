// Turns the markers that the source puts before a nest into hints on its loops, which every copy of a loop keeps.

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace {

// On a marker that has had its effect. LLVM may remove its loop later, and the next one must not get the hint then.
constexpr StringRef Applied = "polynest.applied";

// Whether a symbol is that of a function with this name in C, C++ or Fortran, in any scope.
bool isCalled(StringRef Symbol, StringRef Name) {
  // Most symbols of C++ are long, and only the end counts.
  size_t At = Symbol.find(Name, Symbol.size() - std::min(Symbol.size(), Name.size() + strlen("Ev")));
  if (At == StringRef::npos)
    return false;
  StringRef Before = Symbol.take_front(At), After = Symbol.drop_front(At + Name.size());
  if (Symbol.starts_with("_Z"))
    return Before.ends_with(std::to_string(Name.size())) && (After == "v" || After == "Ev");
  return Symbol.starts_with("_Q") ? Before.ends_with("P") && After.empty() : Before.empty() && (After.empty() || After == "_");
}

// rustc optimizes before we see the code, and would drop a call of an empty function. What it keeps of `black_box(TEXT)`
// is a store of the text's address, and empty assembly that takes the address of that.
bool hides(CallBase &Call, StringRef Text) {
  auto *Assembly = dyn_cast<InlineAsm>(Call.getCalledOperand());
  if (!Assembly || !Assembly->getAsmString().empty() || Call.arg_size() != 1)
    return false;
  for (Instruction *At = Call.getPrevNode(); At; At = At->getPrevNode())
    if (auto *Store = dyn_cast<StoreInst>(At); Store && Store->getPointerOperand() == Call.getArgOperand(0)) {
      StringRef Stored;
      return getConstantStringInfo(Store->getValueOperand(), Stored) && Stored == Text;
    }
  return false;
}

void hint(Loop *Nest, const char *Name) {
  // The inner loops keep it if LLVM unrolls the outer one.
  for (Loop *Each : Nest->getLoopsInPreorder())
    addStringMetadataToLoop(Each, Name, 1);
}

// With debug information, clang puts the body of a parallel region into a second function.
void hintRegion(Function &Region, const char *Name) {
  DominatorTree Dominators(Region);
  LoopInfo Loops(Dominators);
  for (Loop *Nest : Loops)
    hint(Nest, Name);
  for (Instruction &At : instructions(Region))
    if (auto *Call = dyn_cast<CallBase>(&At))
      if (Function *Body = Call->getCalledFunction(); Body && Body != &Region && Body->getName().contains("omp_outlined_debug"))
        hintRegion(*Body, Name);
}

// The function that OpenMP has made of a parallel loop right after a marker.
Function *regionAfter(Instruction *Marker) {
  for (Instruction *At = Marker; At;) {
    auto *Call = dyn_cast<CallBase>(At);
    if (Call && Call->getCalledOperand()->getName() == "__kmpc_fork_call" && Call->arg_size() > 2)
      return dyn_cast<Function>(Call->getArgOperand(2));
    BasicBlock *Next = At->isTerminator() ? At->getParent()->getSingleSuccessor() : nullptr;
    At = Next && Next->getSinglePredecessor() && Next != Marker->getParent() ? &Next->front() : At->getNextNode();
  }
  return nullptr;
}

// The loops that can come after a block, within one iteration of the loop around it.
SmallSetVector<Loop *, 4> loopsAfter(BasicBlock *Start, Loop *Around, LoopInfo &Loops) {
  SmallSetVector<Loop *, 4> Found;
  SmallVector<BasicBlock *> Pending{Start};
  SmallPtrSet<BasicBlock *, 16> Seen{Start};
  while (!Pending.empty())
    for (BasicBlock *Next : successors(Pending.pop_back_val()))
      if ((!Around || (Around->contains(Next) && Around->getHeader() != Next)) && Seen.insert(Next).second) {
        Pending.push_back(Next);
        if (Loop *Own = Loops.getLoopFor(Next); Own != Around && Own->getParentLoop() == Around)
          if (!Own->contains(Start))
            Found.insert(Own);
      }
  return Found;
}

// Several loops come first where LLVM has made copies of one for the ways that a branch can go.
bool hintNext(Instruction *Marker, LoopInfo &Loops, const char *Name) {
  if (Function *Region = regionAfter(Marker); Region && !Region->isDeclaration()) {
    hintRegion(*Region, Name);
    return true;
  }
  Loop *Around = Loops.getLoopFor(Marker->getParent());
  SmallSetVector<Loop *, 4> All = loopsAfter(Marker->getParent(), Around, Loops), First = All;
  for (Loop *Earlier : All)
    if (First.contains(Earlier))
      First.set_subtract(loopsAfter(Earlier->getHeader(), Around, Loops));
  for (Loop *Nest : First)
    hint(Nest, Name);
  return !First.empty();
}

} // namespace

// Gives the hint `Name` to the nest after each marker of that name. Returns how many markers have no nest after them.
extern "C" unsigned polynest_apply_markers(Function *F, const char *Name) {
  SmallVector<Instruction *> Markers;
  for (Instruction &At : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&At))
      if (Function *Callee = Call->getCalledFunction(); Callee ? isCalled(Callee->getName(), Name) : hides(*Call, Name))
        if (!Call->getMetadata(Applied))
          Markers.push_back(Call);
  if (Markers.empty())
    return 0;
  DominatorTree Dominators(*F);
  LoopInfo Loops(Dominators);
  return count_if(Markers, [&](Instruction *Marker) {
    Marker->setMetadata(Applied, MDNode::get(F->getContext(), {}));
    return !hintNext(Marker, Loops, Name);
  });
}
