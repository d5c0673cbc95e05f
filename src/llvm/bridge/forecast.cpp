// Runs LLVM's vectorizers and unroller on an excerpt of a loop, and reads what they made of it.
//
// The excerpt has a context of its own, so the host sees no remark, warning, declaration or metadata of it. That context
// keeps names, by which the vectorizer's blocks and tests are found; test/cli/forecast.rs holds them to LLVM's.

#include "forecast.h"

#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/IR/ValueSymbolTable.h"
#include "llvm/Support/FormatVariadic.h"

#include <atomic>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

// LLVM has no getters for these three members. An explicit instantiation is the one place that may name a private one.
template <typename Tag, auto Member> struct Expose {
  friend constexpr auto member(Tag) { return Member; }
};
struct MachineTag {
  friend constexpr auto member(MachineTag);
};
struct TuningTag {
  friend constexpr auto member(TuningTag);
};
struct LibraryTag {
  friend constexpr auto member(LibraryTag);
};
template struct Expose<MachineTag, &PassBuilder::TM>;
template struct Expose<TuningTag, &PassBuilder::PTO>;
template struct Expose<LibraryTag, &TargetLibraryInfo::Impl>;

// These two mirror their namesakes in plain/compiled.rs.
struct Census {
  uint32_t Loads, Stores, SingleLanes, Shuffles, Branches, Divisions, Others;
};

struct Compiled {
  uint32_t Lanes, Step, Epilogue, LeastTrips, SetupInstructions, Unrolled;
  bool FoldsTail, LeavesOne, NeedsUnitStride, IsPacked, IsStraight;
  Census Vector, Scalar;
};

// What the passes say that they did.
struct Remarks final : DiagnosticHandler {
  unsigned Lanes = 1, Interleave = 1;
  bool IsScalable = false, IsPacked = false;
  // By a loop's header; 0 where the loop is gone.
  DenseMap<const Value *, unsigned> Unrolled;

  bool isPassedOptRemarkEnabled(StringRef) const override { return true; }
  bool isAnyRemarkEnabled() const override { return true; }

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    auto *Remark = dyn_cast<OptimizationRemark>(&Info);
    if (!Remark)
      return true;
    IsPacked |= Remark->getPassName() == "slp-vectorizer";
    for (const auto &Argument : Remark->getArgs()) {
      StringRef Number = Argument.Val;
      if (Argument.Key == "VectorizationFactor") {
        IsScalable = Number.consume_front("vscale x ");
        Number.getAsInteger(10, Lanes);
      } else if (Argument.Key == "InterleaveCount") {
        Number.getAsInteger(10, Interleave);
      } else if (Argument.Key == "UnrollCount") {
        unsigned &Copies = Unrolled[Remark->getCodeRegion()];
        if (Remark->getRemarkName() != "FullyUnrolled")
          Number.getAsInteger(10, Copies);
      }
    }
    return true;
  }
};

bool isBroadcast(Instruction &Load) {
  return all_of(Load.users(), [](User *Insert) {
    return match(Insert, m_InsertElt(m_Poison(), m_Value(), m_Zero())) &&
           all_of(Insert->users(), [](User *Each) { return match(Each, m_Shuffle(m_Value(), m_Value(), m_ZeroMask())); });
  });
}

class Trial {
  Function &F;
  const polynest::HostPipeline &Host;
  const Remarks &Said;
  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager Components;
  ModuleAnalysisManager Modules;
  PassBuilder Builder;
  TargetTransformInfo *Target;
  unsigned Scale;

  void run(const std::string &Pipeline) {
    FunctionPassManager Passes;
    cantFail(Builder.parsePassPipeline(Passes, Pipeline));
    Passes.run(F, Functions);
  }

  LoopInfo &loops() { return Functions.getResult<LoopAnalysis>(F); }
  Value *named(StringRef Name) { return F.getValueSymbolTable()->lookup(Name); }
  BasicBlock *block(StringRef Name) { return dyn_cast_or_null<BasicBlock>(named(Name)); }

  unsigned lanes(Type *Ty) {
    auto *Vector = dyn_cast<VectorType>(Ty);
    return Vector ? Vector->getElementCount().getKnownMinValue() * (Vector->isScalableTy() ? Scale : 1) : 1;
  }

  // The value of an expression in constants and the likely `vscale`.
  uint64_t likely(Value *Count) {
    Value *A, *B;
    if (auto *Constant = dyn_cast<ConstantInt>(Count))
      return Constant->getLimitedValue(UINT32_MAX);
    if (match(Count, m_Mul(m_Value(A), m_Value(B))))
      return likely(A) * likely(B);
    if (match(Count, m_Shl(m_Value(A), m_Value(B))))
      return likely(A) << std::min<uint64_t>(likely(B), 31);
    if (match(Count, m_UMax(m_Value(A), m_Value(B))))
      return std::max(likely(A), likely(B));
    return match(Count, m_VScale()) ? Scale : 0;
  }

  // An instruction counts once for each register that its widest value fills.
  void count(Instruction &I, bool IsWidened, Census &Out) {
    Type *Widest = I.getType();
    for (Value *Operand : I.operand_values())
      if (Operand->getType()->isVectorTy() && !isa<ShuffleVectorInst, ExtractElementInst>(I) &&
          (!Widest->isVectorTy() || Operand->getType()->getScalarSizeInBits() > Widest->getScalarSizeInBits()))
        Widest = Operand->getType();
    unsigned Parts = Widest->isVectorTy() ? std::max(1u, Target->getNumberOfParts(Widest)) : 1;
    auto *Call = dyn_cast<IntrinsicInst>(&I);
    Intrinsic::ID Id = Call ? Call->getIntrinsicID() : Intrinsic::not_intrinsic;
    bool IsLoad = isa<LoadInst>(I) || Id == Intrinsic::masked_load;
    if (Id == Intrinsic::masked_gather || Id == Intrinsic::masked_scatter)
      Out.SingleLanes += lanes(Widest);
    else if (IsLoad || isa<StoreInst>(I) || Id == Intrinsic::masked_store) {
      bool IsLane = IsWidened && !Widest->isVectorTy() && !(IsLoad && isBroadcast(I));
      (IsLane ? Out.SingleLanes : IsLoad ? Out.Loads : Out.Stores) += Parts;
    } else if (isa<InsertElementInst, ExtractElementInst>(I))
      Out.Shuffles += !match(&I, m_InsertElt(m_Poison(), m_Value(), m_Zero()));
    else if (isa<ShuffleVectorInst>(I) || getDeinterleaveIntrinsicFactor(Id) || getInterleaveIntrinsicFactor(Id) ||
             Id == Intrinsic::vector_reverse)
      Out.Shuffles += Parts;
    else if (I.isTerminator())
      Out.Branches += I.getNumSuccessors() > 1;
    else if (I.isIntDivRem() && !isa<Constant>(I.getOperand(1)))
      Out.Divisions += Widest->isVectorTy() ? lanes(Widest) : 1;
    else if (isa<GetElementPtrInst>(I))
      Out.Others += Widest->isVectorTy() && !all_of(I.users(), IsaPred<IntrinsicInst>) ? Parts : 0;
    else if (!isa<PHINode>(I) && Target->getInstructionCost(&I, TargetTransformInfo::TCK_SizeAndLatency) != 0)
      Out.Others += Parts;
  }

  Census census(ArrayRef<BasicBlock *> Blocks, bool IsWidened) {
    Census Out{};
    for (BasicBlock *Block : Blocks)
      for (Instruction &I : *Block)
        count(I, IsWidened, Out);
    return Out;
  }

  // The blocks of a loop; or, where the vectorizer has seen that one iteration is all, those up to its middle block.
  SmallVector<BasicBlock *> body(BasicBlock *Header) {
    if (loops().isLoopHeader(Header))
      return to_vector(loops().getLoopFor(Header)->blocks());
    SmallSetVector<BasicBlock *, 8> Blocks;
    Blocks.insert(Header);
    for (unsigned At = 0; At < Blocks.size(); ++At)
      for (BasicBlock *Next : successors(Blocks[At]))
        if (Next->getName().starts_with("pred."))
          Blocks.insert(Next);
    return to_vector(Blocks);
  }

  Census bodyCensus(BasicBlock *Header, bool IsWidened) {
    Census Out = census(body(Header), IsWidened);
    Out.Branches -= Out.Branches && loops().isLoopHeader(Header);
    return Out;
  }

  // The instructions outside these bodies, in the outer loop if there is one.
  unsigned around(BasicBlock *OuterHeader, ArrayRef<BasicBlock *> Headers) {
    SmallVector<BasicBlock *> Blocks;
    Loop *Outer = OuterHeader ? loops().getLoopFor(OuterHeader) : nullptr;
    for (BasicBlock &Block : F)
      if (loops().getLoopFor(&Block) == Outer)
        Blocks.push_back(&Block);
    for (BasicBlock *Header : Headers)
      if (Header)
        for (BasicBlock *Block : body(Header))
          erase(Blocks, Block);
    Census All = census(Blocks, false);
    return All.Loads + All.Stores + All.SingleLanes + All.Shuffles + All.Branches + All.Others;
  }

  // Reads the vectorizer's skeleton, before other passes change it.
  void readSkeleton(Compiled &Out, unsigned ConstantTrips) {
    Out.Lanes = Said.Lanes * (Said.IsScalable ? Scale : 1);
    Out.Step = Out.Lanes * Said.Interleave;
    if (BasicBlock *Epilogue = block("vec.epilog.vector.body"))
      for (Instruction &I : *Epilogue)
        for (Value *Operand : I.operand_values())
          if (unsigned Own = lanes(Operand->getType()); Own > 1)
            Out.Epilogue = Out.Epilogue ? std::min(Out.Epilogue, Own) : Own;
    for (Instruction &I : instructions(F)) {
      auto *Test = dyn_cast<ICmpInst>(&I);
      if (Test && Test->getName().starts_with("min.iters.check")) {
        unsigned Least = likely(Test->getOperand(1)) + (Test->getPredicate() == ICmpInst::ICMP_ULE);
        Out.LeastTrips = Out.LeastTrips ? std::min(Out.LeastTrips, Least) : Least;
      }
      Out.NeedsUnitStride |= Test && Test->getName().starts_with("ident.check") && match(Test->getOperand(1), m_One());
    }
    BasicBlock *Middle = block("middle.block");
    auto *Branch = Middle ? dyn_cast<BranchInst>(Middle->getTerminator()) : nullptr;
    if (!Branch || (Branch->isConditional() && !isa<Constant>(Branch->getCondition())))
      return;
    StringRef Next = Branch->getSuccessor(Branch->isConditional() && match(Branch->getCondition(), m_Zero()))->getName();
    bool GoesOn = Next.starts_with("scalar.ph") || Next.starts_with("vec.epilog");
    bool IsMultiple = ConstantTrips && ConstantTrips % Out.Step == 0;
    Out.LeavesOne = GoesOn && (!ConstantTrips || IsMultiple);
    Out.FoldsTail = !GoesOn && !IsMultiple;
  }

public:
  Trial(Function &F, const polynest::HostPipeline &Host, const TargetLibraryInfo &Library, const Remarks &Said)
      : F(F), Host(Host), Said(Said), Builder(Host.Machine, Host.Tuning) {
    Functions.registerPass([&] { return TargetLibraryAnalysis(*(Library.*member(LibraryTag{}))); });
    Builder.registerModuleAnalyses(Modules);
    Builder.registerFunctionAnalyses(Functions);
    Builder.registerLoopAnalyses(Loops);
    Builder.crossRegisterProxies(Loops, Functions, Components, Modules);
    Target = &Functions.getResult<TargetIRAnalysis>(F);
    Attribute Range = F.getFnAttribute(Attribute::VScaleRange);
    Scale = std::max(Target->getVScaleForTuning().value_or(1), Range.isValid() ? Range.getVScaleRangeMin() : 1);
  }

  // The passes are those of `PassBuilder::addVectorPasses` that change what a loop executes.
  bool forecast(Compiled &Out) {
    const PipelineTuningOptions &Tuning = Host.Tuning;
    run("loop(loop-rotate),inject-tli-mappings");
    auto All = loops().getLoopsInPreorder();
    if (All.empty())
      return false;
    Loop *L = All.back();
    WeakVH Header = L->getHeader(), OuterHeader = L->isOutermost() ? nullptr : L->getParentLoop()->getHeader();
    auto Live = [](Value *Block) { return cast_or_null<BasicBlock>(Block); };
    unsigned ConstantTrips = Functions.getResult<ScalarEvolutionAnalysis>(F).getSmallConstantTripCount(L);
    unsigned SetupBefore = around(Live(OuterHeader), Live(Header));
    Out = {};
    Out.Lanes = Out.Step = Out.Unrolled = 1;
    Out.Scalar = bodyCensus(Live(Header), false);

    run(formatv("loop-vectorize<{0}interleave-forced-only;{1}vectorize-forced-only>", Tuning.LoopInterleaving ? "no-" : "",
                Tuning.LoopVectorization ? "no-" : ""));
    WeakVH Vector = block("vector.body"), Epilogue = block("vec.epilog.vector.body");
    if (Vector)
      readSkeleton(Out, ConstantTrips);
    // Simplifying the branches would merge a vector body that runs once with the code around it.
    run(Vector ? "instcombine<no-verify-fixpoint>"
               : "loop-load-elim,instcombine<no-verify-fixpoint>,simplifycfg<hoist-common-insts;sink-common-insts>");
    if (Tuning.SLPVectorization && Out.Lanes == 1)
      run("slp-vectorizer");
    Out.IsPacked = Said.IsPacked && (Vector || Header) && any_of(body(Live(Vector ? Vector : Header)), [](BasicBlock *Block) {
      return any_of(*Block, [](Instruction &I) { return I.getType()->isVectorTy(); });
    });
    if (Vector || Out.IsPacked)
      run("vector-combine,loop-mssa(licm<allowspeculation>)");
    if (Vector) {
      Out.Vector = bodyCensus(Live(Vector), Out.Lanes > 1);
      unsigned Setup = around(Live(OuterHeader), {Live(Vector), Live(Epilogue)});
      Out.SetupInstructions = Setup - std::min(Setup, SetupBefore);
    } else if (Header) {
      Out.Scalar = bodyCensus(Live(Header), false);
    }

    BasicBlock *Main = Live(Vector ? Vector : Header);
    Out.IsStraight = Main && !loops().isLoopHeader(Main);
    if (Tuning.LoopUnrolling && Main && !Out.IsStraight) {
      run(formatv("loop-unroll<O{0}>", Host.SpeedLevel));
      unsigned Copies = Said.Unrolled.lookup_or(Main, 1);
      Out.IsStraight = Copies == 0;
      Out.Unrolled = std::max(Copies, 1u);
    }
    return true;
  }
};

} // namespace

polynest::HostPipeline::HostPipeline(const PassBuilder &Builder, unsigned SpeedLevel)
    : Machine(Builder.*member(MachineTag{})), Tuning(Builder.*member(TuningTag{})), SpeedLevel(SpeedLevel) {
  static std::atomic<uint64_t> Count;
  Number = ++Count;
}

extern "C" uint64_t polynest_pipeline_number(const polynest::HostPipeline *Host) { return Host->Number; }

extern "C" bool polynest_forecast(FunctionAnalysisManager *AM, const polynest::HostPipeline *Host, Loop *L, Compiled *Out) {
  LLVMContext Context;
  Context.setDiagnosticHandler(std::make_unique<Remarks>());
  std::unique_ptr<Module> Excerpt = polynest::excerpt(*L, *AM, Context);
  if (!Excerpt)
    return false;
  const TargetLibraryInfo &Library = AM->getResult<TargetLibraryAnalysis>(*L->getHeader()->getParent());
  const auto &Said = *static_cast<const Remarks *>(Context.getDiagHandlerPtr());
  return Trial(*Excerpt->getFunction("polynest.excerpt"), *Host, Library, Said).forecast(*Out);
}
