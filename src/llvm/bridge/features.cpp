// What a function's target has, LLVM's model of one that has more, and how code for that keeps its rounding.

#include "forecast.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using polynest::HostPipeline;

// Whether the back end may make a multiplication of it.
static bool isProduct(Instruction &I) {
  auto *Call = dyn_cast<IntrinsicInst>(&I);
  return is_contained({Instruction::FMul, Instruction::FDiv}, I.getOpcode()) ||
         (Call && Call->getIntrinsicID() == Intrinsic::powi);
}

extern "C" {

// The processor and the features, for the caller to free, of a function without those attributes.
char *polynest_default_processor(const HostPipeline *Host) {
  return strdup(Host->Machine ? Host->Machine->getTargetCPU().str().c_str() : "");
}

char *polynest_default_features(const HostPipeline *Host) {
  return strdup(Host->Machine ? Host->Machine->getTargetFeatureString().str().c_str() : "");
}

bool polynest_has_features(const HostPipeline *Host, Function *F, const char *Features) {
  return Host->Machine && Host->Machine->getSubtargetImpl(*F)->checkFeatures(Features);
}

// The model keeps the subtarget that the attributes name, and nothing of the function. The host must have a machine.
TargetTransformInfo *polynest_make_model(const HostPipeline *Host, Function *F, const char *Features, const char *Tuning) {
  AttributeList Own = F->getAttributes();
  F->addFnAttr("target-features", Features);
  F->addFnAttr("tune-cpu", Tuning);
  auto *Model = new TargetTransformInfo(Host->Machine->getTargetTransformInfo(*F));
  F->setAttributes(Own);
  return Model;
}

void polynest_drop_model(TargetTransformInfo *Model) { delete Model; }

// Keeps every product of a function from being fused with a sum, although its target could do that.
void polynest_round_products(const HostPipeline *Host, Function *F) {
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    if (isa<FPMathOperator>(I))
      I.setHasAllowContract(false);
    auto *Call = dyn_cast<CallInst>(&I);
    if (Call && Call->getIntrinsicID() == Intrinsic::fmuladd) {
      IRBuilder<> Builder(Call);
      Builder.setFastMathFlags(Call->getFastMathFlags());
      Value *Product = Builder.CreateFMul(Call->getArgOperand(0), Call->getArgOperand(1));
      Call->replaceAllUsesWith(Builder.CreateFAdd(Product, Call->getArgOperand(2)));
      Call->eraseFromParent();
    } else if (Call && !isa<IntrinsicInst>(Call) && !Call->isInlineAsm()) {
      // The linker's inliner would bring in products that nobody has looked at.
      Call->removeFnAttr(Attribute::AlwaysInline);
      Call->setIsNoInline();
    }
  }
  // Under -ffp-contract=fast the back end fuses whatever the flags say. Otherwise a fence would only hinder LLVM.
  if (Host->Machine->Options.AllowFPOpFusion != FPOpFusion::Fast)
    return;
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    Type *Element = I.getType()->getScalarType();
    if (!isProduct(I) || !(Element->isFloatTy() || Element->isDoubleTy()))
      continue;
    IRBuilder<> Builder(I.getNextNode());
    Builder.SetCurrentDebugLocation(I.getDebugLoc());
    Value *Fenced = Builder.CreateArithmeticFence(&I, I.getType());
    I.replaceUsesWithIf(Fenced, [&](Use &U) { return U.getUser() != Fenced; });
  }
}
}
