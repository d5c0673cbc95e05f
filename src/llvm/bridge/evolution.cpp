// Takes scalar evolution's expressions apart, and builds and expands them in a function with analyses of its own.

#include "version.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

namespace {
struct Own {
  AssumptionCache Assumptions;
  DominatorTree Tree;
  LoopInfo Loops;
  ScalarEvolution Evolution;

  Own(Function &F, TargetLibraryInfo &Library)
      : Assumptions(F), Tree(F), Loops(Tree), Evolution(F, Library, Assumptions, Tree, Loops) {}
};
} // namespace

// `ScevKind` in evolution.rs lists the kinds in this order.
static_assert(scConstant == 0 && scVScale == 1 && scTruncate == 2 && scZeroExtend == 3 && scSignExtend == 4 &&
              scAddExpr == 5 && scMulExpr == 6 && scUDivExpr == 7 && scAddRecExpr == 8 && scUMaxExpr == 9 &&
              scSMaxExpr == 10 && scUMinExpr == 11 && scSMinExpr == 12 && scSequentialUMinExpr == 13 &&
              scPtrToInt == 14 && scUnknown == 15 && scCouldNotCompute == 16);

extern "C" {

const SCEV *polynest_scev_of(FunctionAnalysisManager *AM, Function *F, Value *V) {
  auto &Evolution = AM->getResult<ScalarEvolutionAnalysis>(*F);
  return Evolution.isSCEVable(V->getType()) ? Evolution.getSCEV(V) : nullptr;
}

unsigned polynest_scev_kind(const SCEV *S) { return S->getSCEVType(); }
unsigned polynest_scev_size(const SCEV *S) { return S->getExpressionSize(); }
Type *polynest_scev_type(const SCEV *S) { return S->getType(); }
const SCEV *polynest_scev_operand(const SCEV *S, size_t At) { return At < S->operands().size() ? S->operands()[At] : nullptr; }
const Loop *polynest_scev_loop(const SCEV *S) { return isa<SCEVAddRecExpr>(S) ? cast<SCEVAddRecExpr>(S)->getLoop() : nullptr; }

Value *polynest_scev_value(const SCEV *S) {
  if (auto *Constant = dyn_cast<SCEVConstant>(S))
    return Constant->getValue();
  return isa<SCEVUnknown>(S) ? cast<SCEVUnknown>(S)->getValue() : nullptr;
}

Own *polynest_own_analyses(FunctionAnalysisManager *AM, Function *Parent, Function *F) {
  return new Own(*F, AM->getResult<TargetLibraryAnalysis>(*Parent));
}

void polynest_own_free(Own *O) { delete O; }

const SCEV *polynest_own_value(Own *O, Value *V) {
  return isa<ConstantInt>(V) ? O->Evolution.getSCEV(V) : O->Evolution.getUnknown(V);
}

// A recurrence is evaluated at the iteration that is its last operand. Null if there is no such expression.
const SCEV *polynest_own_combine(Own *O, unsigned Kind, const SCEV **Parts, size_t Count, Type *Ty) {
  ScalarEvolution &SE = O->Evolution;
  SmallVector<const SCEV *> Operands(Parts, Parts + Count);
  auto Combine = [&]() -> const SCEV * {
    switch (auto Which = static_cast<SCEVTypes>(Kind)) {
    case scVScale:
      return SE.getVScale(Ty);
    case scTruncate:
    case scZeroExtend:
    case scSignExtend:
    case scPtrToInt:
      return SE.getCastExpr(Which, Operands[0], Ty);
    case scAddExpr:
      return SE.getAddExpr(Operands);
    case scMulExpr:
      return SE.getMulExpr(Operands);
    case scUDivExpr:
      return SE.getUDivExpr(Operands[0], Operands[1]);
    case scAddRecExpr:
      return SCEVAddRecExpr::evaluateAtIteration(ArrayRef(Operands).drop_back(), Operands.back(), SE);
    case scUMaxExpr:
    case scSMaxExpr:
    case scUMinExpr:
    case scSMinExpr:
      return SE.getMinMaxExpr(Which, Operands);
    case scSequentialUMinExpr:
      return SE.getSequentialMinMaxExpr(Which, Operands);
    default:
      return SE.getCouldNotCompute();
    }
  };
  const SCEV *Result = Combine();
  return isa<SCEVCouldNotCompute>(Result) ? nullptr : Result;
}

Value *polynest_own_expand(Own *O, const SCEV *S, Instruction *Before) {
  auto Expander = polynest::createExpander<SCEVExpander>(O->Evolution);
  return Expander.expandCodeFor(S, S->getType(), Before);
}
}
