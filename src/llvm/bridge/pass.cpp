// Puts Rust's callbacks into LLVM's pass pipelines, and its options among LLVM's own.

#include "finished.h"
#include "forecast.h"
#include "helpers.h"
#include "trial.h"

#include "llvm-c/Core.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Signals.h"
#include "llvm/Transforms/Utils/LCSSA.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"

#include <atomic>
#include <dlfcn.h>

using namespace llvm;

namespace {

// Mirrors `Hooks` in pass.rs.
struct Hooks {
  const void *State;
  bool (*Prepare)(const void *State, Function *);
  bool (*Run)(const void *State, Function *, FunctionAnalysisManager *, const polynest::HostPipeline *);
  const char *CleanUp;
  bool (*Finish)(const void *State);
  bool (*MayInline)(const void *State, Function *Caller, Function *Helper);
  uint64_t (*Gains)(const void *State, Function *, FunctionAnalysisManager *, const polynest::HostPipeline *);
};

// All pipelines of one process have the same.
std::atomic<const char *> LevelName;

struct PolynestPrepare : PassInfoMixin<PolynestPrepare> {
  Hooks Rust;

  explicit PolynestPrepare(Hooks Rust) : Rust(Rust) {}
  static StringRef name() { return "PolynestPrepare"; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    return Rust.Prepare(Rust.State, &F) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

struct Polynest : PassInfoMixin<Polynest> {
  Hooks Rust;
  polynest::HostPipeline Host;
  FunctionPassManager CleanUp;

  Polynest(Hooks Rust, PassBuilder &Builder, OptimizationLevel Level) : Rust(Rust), Host(Builder, Level.getSpeedupLevel()) {
    cantFail(Builder.parsePassPipeline(CleanUp, Rust.CleanUp));
  }
  static StringRef name() { return "Polynest"; }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &AM) {
    WeakVH Last = &F.getParent()->getFunctionList().back();
    if (!Rust.Run(Rust.State, &F, &AM, &Host))
      return polynest::allButEvolution();
    if (Last)
      polynest::mergeEqualCode(*cast<Function>(Last), AM);
    AM.invalidate(F, PreservedAnalyses::none());
    CleanUp.run(F, AM);
    polynest::markIfFinished(F);
    return PreservedAnalyses::none();
  }
};

// It runs before the first function is vectorized, so the helpers still have their plain loops.
struct PolynestInline : PassInfoMixin<PolynestInline> {
  Hooks Rust;
  polynest::HostPipeline Host;
  FunctionPassManager Simplify;

  PolynestInline(Hooks Rust, PassBuilder &Builder, OptimizationLevel Level)
      : Rust(Rust), Host(Builder, Level.getSpeedupLevel()) {
    cantFail(Builder.parsePassPipeline(
        Simplify, "sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
                  "loop-mssa(licm,loop-rotate,licm,simple-loop-unswitch<nontrivial>),simplifycfg,"
                  "instcombine<no-verify-fixpoint>,loop(indvars,loop-deletion),gvn,instcombine<no-verify-fixpoint>,"
                  "dse,loop-mssa(licm),simplifycfg,loop-simplify,lcssa"));
  }
  static StringRef name() { return "PolynestInline"; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Modules) {
    auto &AM = Modules.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    auto MayInline = [&](Function &Caller, Function &Helper) { return Rust.MayInline(Rust.State, &Caller, &Helper); };
    auto Gains = [&](Function &F) { return Rust.Gains(Rust.State, &F, &AM, &Host); };
    bool Changed = false;
    for (Function &F : M)
      Changed |= polynest::inlineHelpers(F, AM, Simplify, {MayInline, Gains});
    // The analyses of each function are up to date, and the other functions' later passes must find what they would have.
    PreservedAnalyses Kept;
    Kept.preserveSet<AllAnalysesOn<Function>>();
    Kept.preserve<FunctionAnalysisManagerModuleProxy>();
    return Changed ? Kept : PreservedAnalyses::all();
  }
};

struct PolynestFinish : PassInfoMixin<PolynestFinish> {
  Hooks Rust;

  explicit PolynestFinish(Hooks Rust) : Rust(Rust) {}
  static StringRef name() { return "PolynestFinish"; }
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    return Rust.Finish(Rust.State) && StripDebugInfo(M) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

void addPass(FunctionPassManager &Passes, Hooks Rust, PassBuilder &Builder, OptimizationLevel Level) {
  // LLVM's next pass asks for the same form, so bringing loops into it early changes no code.
  Passes.addPass(LoopSimplifyPass());
  Passes.addPass(LCSSAPass());
  Passes.addPass(Polynest(Rust, Builder, Level));
}

} // namespace

extern "C" {

void polynest_register_pass(PassBuilder *Builder, Hooks Rust) {
  if (PassInstrumentationCallbacks *Instrumentation = Builder->getPassInstrumentationCallbacks()) {
    Instrumentation->addClassToPassName(Polynest::name(), "polynest");
    Instrumentation->addClassToPassName(PolynestPrepare::name(), "polynest-prepare");
  }
  Builder->registerPipelineParsingCallback(
      [=](StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Name == "polynest")
          addPass(Passes, Rust, *Builder, OptimizationLevel::O3);
        else if (Name == "polynest-prepare")
          Passes.addPass(PolynestPrepare(Rust));
        else
          return false;
        return true;
      });
  Builder->registerPipelineStartEPCallback([=](ModulePassManager &Passes, OptimizationLevel Level) {
    if (Level.getSpeedupLevel() >= 2)
      Passes.addPass(createModuleToFunctionPassAdaptor(PolynestPrepare(Rust)));
  });
  Builder->registerOptimizerEarlyEPCallback([=](ModulePassManager &Passes, OptimizationLevel Level, ThinOrFullLTOPhase Phase) {
    if (Level.getSpeedupLevel() >= 2 && Phase != ThinOrFullLTOPhase::ThinLTOPreLink)
      Passes.addPass(PolynestInline(Rust, *Builder, Level));
  });
  Builder->registerVectorizerStartEPCallback([=](FunctionPassManager &Passes, OptimizationLevel Level) {
    LevelName = Level.isOptimizingForSize() ? "Os" : Level.getSpeedupLevel() > 2 ? "O3" : "O2";
    if (Level.getSpeedupLevel() >= 2)
      addPass(Passes, Rust, *Builder, Level);
  });
  Builder->registerOptimizerLastEPCallback([=](ModulePassManager &Passes, OptimizationLevel, ThinOrFullLTOPhase Phase) {
    // With ThinLTO the loops are optimized only by the linker.
    if (Phase != ThinOrFullLTOPhase::ThinLTOPreLink)
      Passes.addPass(PolynestFinish(Rust));
  });
  polynest::spareFinishedCode(*Builder);
}

const char *polynest_optimization_level() { return LevelName; }

// The option lives as long as the process, as LLVM's own do, and so must its strings. A switch has no `ValueName`.
void polynest_declare_option(const char *Name, const char *ValueName, const char *Help,
                             void (*Seen)(const char *Name, const char *Value)) {
  auto *Option = new cl::list<std::string>(StringRef(Name), cl::desc(Help), cl::value_desc(ValueName ? ValueName : ""),
                                           ValueName ? cl::ValueRequired : cl::ValueDisallowed);
  Option->setCallback([=](const std::string &Value) { Seen(Name, ValueName ? Value.c_str() : nullptr); });
}

// The file that holds the host's LLVM, or null if that is the LLVM that we are linked with.
const char *polynest_foreign_llvm() {
  void *Hosts = dlsym(RTLD_DEFAULT, "LLVMContextCreate");
  Dl_info Place;
  return Hosts != reinterpret_cast<void *>(&LLVMContextCreate) && dladdr(Hosts, &Place) ? Place.dli_fname : nullptr;
}

void polynest_warn(Function *F, const char *Message) {
  F->getContext().diagnose(DiagnosticInfoGeneric(Message, DS_Warning));
}

// Clang answers LLVM's own fatal errors with a stack dump and a request for a bug report.
[[noreturn]] void polynest_usage_error(const char *Message) {
  errs() << Message << "\n";
  sys::RunInterruptHandlers(); // Removes unfinished output files.
  std::_Exit(1);
}

// Runs a pipeline, which must parse, with the vectorizers on as clang has them.
void polynest_run_passes(Module *M, TargetMachine *Machine, const char *Pipeline, Hooks Rust) {
  LoopAnalysisManager Loops;
  FunctionAnalysisManager Functions;
  CGSCCAnalysisManager Components;
  ModuleAnalysisManager Modules;
  PassInstrumentationCallbacks Instrumentation;
  OptNoneInstrumentation SkipOptNone(false);
  SkipOptNone.registerCallbacks(Instrumentation);

  PipelineTuningOptions Tuning;
  Tuning.SLPVectorization = true;
  PassBuilder Builder(Machine, Tuning, std::nullopt, &Instrumentation);
  polynest_register_pass(&Builder, Rust);
  Builder.registerModuleAnalyses(Modules);
  Builder.registerCGSCCAnalyses(Components);
  Builder.registerFunctionAnalyses(Functions);
  Builder.registerLoopAnalyses(Loops);
  Builder.crossRegisterProxies(Loops, Functions, Components, Modules);

  ModulePassManager Passes;
  cantFail(Builder.parsePassPipeline(Passes, Pipeline));
  Passes.run(*M, Modules);
}
}
