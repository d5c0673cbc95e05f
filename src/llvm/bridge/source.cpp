// What LLVM knows of a value's name in the source, and of the dominator tree's shape.

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/PassManager.h"

using namespace llvm;

namespace {

// Tells whether the user wrote a name that is declared in a file.
using IsUsers = bool (*)(const char *Name, size_t NameLength, const char *File, size_t FileLength);

bool isUsers(IsUsers Ask, StringRef Name, StringRef File) { return Ask(Name.data(), Name.size(), File.data(), File.size()); }

DIType *withoutQualifiers(DIType *Type) {
  auto *Derived = dyn_cast_or_null<DIDerivedType>(Type);
  bool Points = Derived && (Derived->getTag() == dwarf::DW_TAG_pointer_type || Derived->getTag() == dwarf::DW_TAG_reference_type);
  return Derived && !Points ? withoutQualifiers(Derived->getBaseType()) : Type;
}

// The path of members, each after a dot, to some bits of an object.
std::string memberAt(DIType *Type, uint64_t Bits, IsUsers Ask) {
  auto *Record = dyn_cast_or_null<DICompositeType>(withoutQualifiers(Type));
  if (!Record)
    return "";
  for (DINode *Element : Record->getElements()) {
    auto *Member = dyn_cast<DIDerivedType>(Element);
    DIType *Own = withoutQualifiers(Member);
    if (!Own || Member->isStaticMember() || Bits - Member->getOffsetInBits() >= std::max<uint64_t>(Own->getSizeInBits(), Member->getSizeInBits()))
      continue;
    std::string Rest = memberAt(Own, Bits - Member->getOffsetInBits(), Ask);
    if (Member->getTag() == dwarf::DW_TAG_inheritance)
      return Rest;
    return isUsers(Ask, Member->getName(), Member->getFilename()) ? "." + Member->getName().str() + Rest : "";
  }
  return "";
}

// A source variable, and the part of it that a value is or points to.
struct Holder {
  DIVariable *Variable = nullptr;
  uint64_t Bits = 0;
  bool IsAddress = false;
};

// Prefers the variables of the function itself to the parameters of what was inlined.
Holder holderOf(Value *V, IsUsers Ask) {
  if (auto *Global = dyn_cast<GlobalVariable>(V)) {
    SmallVector<DIGlobalVariableExpression *, 1> Variables;
    Global->getDebugInfo(Variables);
    return {Variables.empty() ? nullptr : Variables.front()->getVariable(), 0, true};
  }
  SmallVector<DbgVariableRecord *, 2> Records;
  if (!isa<Constant>(V))
    findDbgUsers(V, Records);
  erase_if(Records, [&](DbgVariableRecord *Record) {
    DILocalVariable *Variable = Record->getVariable();
    return Record->getExpression()->isComplex() || Record->hasArgList() || !isUsers(Ask, Variable->getName(), Variable->getFilename());
  });
  auto Rank = [](DbgVariableRecord *Record) {
    return std::pair(bool(Record->getDebugLoc().getInlinedAt()), Record->getVariable()->getLine());
  };
  auto Best = min_element(Records, [&](auto *Left, auto *Right) { return Rank(Left) < Rank(Right); });
  if (Best == Records.end())
    return {};
  auto Fragment = (*Best)->getExpression()->getFragmentInfo();
  bool IsAddress = (*Best)->isAddressOfVariable() || (isa<AllocaInst>(V) && (*Best)->isDbgAssign());
  return {(*Best)->getVariable(), Fragment ? Fragment->OffsetInBits : 0, IsAddress};
}

std::string nameOf(Value *V, IsUsers Ask) {
  if (Holder Own = holderOf(V, Ask); Own.Variable)
    return Own.Variable->getName().str() + (Own.IsAddress ? "" : memberAt(Own.Variable->getType(), Own.Bits, Ask));
  auto *Load = dyn_cast<LoadInst>(V);
  if (!Load)
    return "";
  APInt Bytes(Load->getDataLayout().getIndexTypeSizeInBits(Load->getPointerOperandType()), 0);
  Value *Base = Load->getPointerOperand()->stripAndAccumulateConstantOffsets(Load->getDataLayout(), Bytes, true);
  Holder Owner = holderOf(Base, Ask);
  if (!Owner.Variable)
    return "";
  DIType *Type = withoutQualifiers(Owner.Variable->getType());
  if (!Owner.IsAddress && isa_and_present<DIDerivedType>(Type))
    Type = cast<DIDerivedType>(Type)->getBaseType();
  std::string Member = memberAt(Type, Bytes.getZExtValue() * 8, Ask);
  // A container or a descriptor gives its name to the pointer in it, and not to its other fields.
  bool IsWhole = Load->getType()->isPointerTy() || Bytes.isZero();
  return IsWhole || !Member.empty() ? Owner.Variable->getName().str() + Member : "";
}

} // namespace

extern "C" {

// The source variable or member that holds exactly this value, as a string that the caller frees; it may be empty.
char *polynest_variable_name(Value *V, IsUsers Ask) { return strdup(nameOf(V, Ask).c_str()); }

BasicBlock *polynest_immediate_dominator(FunctionAnalysisManager *AM, Function *F, BasicBlock *B) {
  DomTreeNode *Node = AM->getResult<DominatorTreeAnalysis>(*F).getNode(B);
  return Node && Node->getIDom() ? Node->getIDom()->getBlock() : nullptr;
}
}
