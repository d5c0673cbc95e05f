// Forwards questions to LLVM's model of the target, and to its tables of vector functions.

#include "version.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"

using namespace llvm;

struct Registers {
  uint32_t PreferredBits, ScalableBits, Count, LeastScale, GreatestScale, TuningScale;
};

struct Core {
  uint32_t IssueWidth, Window, Misprediction;
};

static int64_t number(InstructionCost Cost) { return Cost.isValid() ? Cost.getValue() : -1; }

extern "C" {

TargetTransformInfo *polynest_target_model(FunctionAnalysisManager *AM, Function *F) {
  return &AM->getResult<TargetIRAnalysis>(*F);
}

TargetLibraryInfo *polynest_target_library(FunctionAnalysisManager *AM, Function *F) {
  return &AM->getResult<TargetLibraryAnalysis>(*F);
}

// What is unknown or absent is 0.
void polynest_registers(TargetTransformInfo *Model, Function *F, Registers *Out) {
  Attribute Range = F->getFnAttribute(Attribute::VScaleRange);
  Out->PreferredBits = Model->getRegisterBitWidth(TTI::RGK_FixedWidthVector).getKnownMinValue();
  Out->ScalableBits =
      Model->supportsScalableVectors() ? Model->getRegisterBitWidth(TTI::RGK_ScalableVector).getKnownMinValue() : 0;
  Out->Count = Model->getNumberOfRegisters(Model->getRegisterClassForType(true));
  Out->LeastScale = Range.isValid() ? Range.getVScaleRangeMin() : 0;
  Out->GreatestScale = (Range.isValid() ? Range.getVScaleRangeMax() : Model->getMaxVScale()).value_or(0);
  Out->TuningScale = Model->getVScaleForTuning().value_or(0);
}

// Looks through the list itself, since LLVM's own lookups print a warning for a name that they do not know.
bool polynest_core(Function *F, const char *Processor, Core *Out) {
  const Triple &Triple = F->getParent()->getTargetTriple();
  std::string Error;
  const Target *Target = TargetRegistry::lookupTarget(Triple, Error);
  std::unique_ptr<MCSubtargetInfo> Info(Target ? polynest::createSubtargetInfo(*Target, Triple) : nullptr);
  if (!Info)
    return false;
  for (const SubtargetSubTypeKV &Known : Info->getAllProcessorDescriptions())
    if (StringRef(Processor) == Known.Key && Known.SchedModel->isOutOfOrder()) {
      *Out = {Known.SchedModel->IssueWidth, Known.SchedModel->MicroOpBufferSize, Known.SchedModel->MispredictPenalty};
      return true;
    }
  return false;
}

// Bits: 1 masked load, 2 masked store, 4 gather, 8 scatter.
unsigned polynest_legal_accesses(TargetTransformInfo *Model, VectorType *Ty, unsigned Alignment) {
  Align A(Alignment);
  bool Gather = Model->isLegalMaskedGather(Ty, A) && !Model->forceScalarizeMaskedGather(Ty, A);
  bool Scatter = Model->isLegalMaskedScatter(Ty, A) && !Model->forceScalarizeMaskedScatter(Ty, A);
  return Model->isLegalMaskedLoad(Ty, A, 0) | Model->isLegalMaskedStore(Ty, A, 0) << 1 | Gather << 2 | Scatter << 3;
}

// Each cost is a reciprocal throughput, or -1 for what the target cannot do. `Name` is an instruction's.
int64_t polynest_operation_cost(TargetTransformInfo *Model, const char *Name, Type *Result, Type *Operand,
                                Value *Constant) {
  for (unsigned Code = Instruction::BinaryOpsBegin; Code < Instruction::BinaryOpsEnd; ++Code)
    if (StringRef(Name) == Instruction::getOpcodeName(Code))
      return number(Model->getArithmeticInstrCost(Code, Result, TTI::TCK_RecipThroughput, {},
                                                  Constant ? TTI::getOperandInfo(Constant) : TTI::OperandValueInfo{}));
  for (unsigned Code = Instruction::CastOpsBegin; Code < Instruction::CastOpsEnd; ++Code)
    if (StringRef(Name) == Instruction::getOpcodeName(Code))
      return number(
          Model->getCastInstrCost(Code, Result, Operand, TTI::CastContextHint::None, TTI::TCK_RecipThroughput));
  return -1;
}

int64_t polynest_intrinsic_cost(TargetTransformInfo *Model, unsigned Id, Type *Result, Type **Operands, size_t Count) {
  IntrinsicCostAttributes Call(Id, Result, ArrayRef(Operands, Count));
  return number(Model->getIntrinsicInstrCost(Call, TTI::TCK_RecipThroughput));
}

const char *polynest_intrinsic_name(unsigned Id, size_t *Length) {
  StringRef Name = Intrinsic::getBaseName(Id);
  *Length = Name.size();
  return Name.data();
}

// The name, for the caller to free, of the library's vector form of a function; null without one.
char *polynest_library_variant(TargetLibraryInfo *Library, const char *Name, unsigned Lanes, bool Scalable,
                               bool Masked) {
  StringRef Variant = Library->getVectorizedFunction(Name, ElementCount::get(Lanes, Scalable), Masked);
  return Variant.empty() ? nullptr : strdup(Variant.str().c_str());
}

// The same for the variants that a call declares, with every parameter a vector.
char *polynest_declared_variant(CallInst *Call, unsigned Lanes, bool Scalable, bool Masked) {
  VFShape Shape = VFShape::get(Call->getFunctionType(), ElementCount::get(Lanes, Scalable), Masked);
  Function *Variant = VFDatabase(*Call).getVectorizedFunction(Shape);
  return Variant ? strdup(Variant->getName().str().c_str()) : nullptr;
}
}
