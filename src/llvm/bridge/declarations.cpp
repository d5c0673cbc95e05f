// What debug information says of a value: its name in the source, its elements and bounds, and the variables of a loop.

#include "version.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace {

// Tells whether the user wrote a name that is declared in a file.
using IsUsers = bool (*)(const char *Name, size_t NameLength, const char *File, size_t FileLength);

// How many pointers and containers are followed from a variable.
constexpr unsigned DeepestPath = 8;
// In a `CFI_cdesc_t`, the words before the first dimension's, and what each dimension has.
constexpr uint64_t DescriptorWords = 3;
constexpr const char *DimensionWords[] = {"lbound", "size", "stride"};
// What the fields of the standard libraries' containers are to their users.
constexpr std::pair<StringRef, StringRef> Accessors[] = {{"_M_string_length", ".size()"}, {"_M_extent_value", ".size()"}, {"len", ".len()"}};

bool isUsers(IsUsers Ask, StringRef Name, StringRef File) { return Ask(Name.data(), Name.size(), File.data(), File.size()); }

bool points(DIType *Type) {
  return Type && (Type->getTag() == dwarf::DW_TAG_pointer_type || Type->getTag() == dwarf::DW_TAG_reference_type);
}

DIType *withoutQualifiers(DIType *Type) {
  auto *Derived = dyn_cast_or_null<DIDerivedType>(Type);
  return Derived && !points(Derived) ? withoutQualifiers(Derived->getBaseType()) : Type;
}

DICompositeType *asArray(DIType *Type) {
  return Type && Type->getTag() == dwarf::DW_TAG_array_type ? dyn_cast<DICompositeType>(Type) : nullptr;
}

DIDerivedType *memberAt(DIType *Type, uint64_t Bits) {
  auto *Record = dyn_cast_or_null<DICompositeType>(Type);
  for (DINode *Element : Record ? Record->getElements() : DINodeArray()) {
    auto *Member = dyn_cast<DIDerivedType>(Element);
    DIType *Own = withoutQualifiers(Member);
    // An empty base class has one byte, which it shares with the first member.
    bool IsEmptyBase = Own && Member->getTag() == dwarf::DW_TAG_inheritance && Own->getSizeInBits() == 8;
    if (Own && !IsEmptyBase && !Member->isStaticMember() &&
        Bits - Member->getOffsetInBits() < std::max<uint64_t>(Own->getSizeInBits(), Member->getSizeInBits()))
      return Member;
  }
  return nullptr;
}

// A variable or one of its members, and a place some bits into that.
struct Place {
  std::string Name;
  DIType *Type = nullptr;
  uint64_t Bits = 0;
};

// The innermost member that the user has declared around a place.
Place narrowed(Place At, IsUsers Ask) {
  At.Type = withoutQualifiers(At.Type);
  DIDerivedType *Member = memberAt(At.Type, At.Bits);
  bool IsBase = Member && Member->getTag() == dwarf::DW_TAG_inheritance;
  if (!Member || (!IsBase && !isUsers(Ask, Member->getName(), Member->getFilename())))
    return At;
  Place Inner = narrowed({At.Name + (IsBase ? "" : "." + Member->getName().str()), Member, At.Bits - Member->getOffsetInBits()}, Ask);
  return Inner.Name == At.Name ? At : Inner;
}

// The name for what is at a place. A container or a descriptor gives its own to the pointer to its elements.
std::string nameAt(const Place &At, bool IsPointer) {
  if (DICompositeType *Array = asArray(At.Type); Array && Array->getRawDataLocation() && At.Bits) {
    uint64_t Word = At.Bits / 64 - DescriptorWords, Dimension = Word / std::size(DimensionWords);
    if (Dimension >= Array->getElements().size())
      return "";
    return DimensionWords[Word % std::size(DimensionWords)] + ("(" + At.Name + "," + std::to_string(Dimension + 1) + ")");
  }
  if (DICompositeType *Array = asArray(At.Type); Array && !Array->getRawDataLocation() && Array->getElements().size() == 1)
    if (DIType *Element = withoutQualifiers(Array->getBaseType()); Element && Element->getSizeInBits() && !IsPointer)
      return At.Name + "[" + std::to_string(At.Bits / Element->getSizeInBits()) + "]";
  // Clang leaves out the members of a class whose constructor is in another file.
  if (At.Type && At.Type->getName().starts_with("vector<") && At.Bits == 64)
    return At.Name + ".end()";
  uint64_t Bits = At.Bits;
  for (DIDerivedType *Member = memberAt(At.Type, Bits); Member; Member = memberAt(withoutQualifiers(Member), Bits)) {
    for (auto [Field, Accessor] : Accessors)
      if (Member->getName() == Field)
        return At.Name + Accessor.str();
    Bits -= Member->getOffsetInBits();
  }
  return IsPointer || !At.Bits ? At.Name : "";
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
    if (Variables.empty() || Variables.front()->getVariable()->getName().empty())
      return {};
    // LLVM splits a struct or a descriptor into one global for each field.
    auto Fragment = Variables.front()->getExpression()->getFragmentInfo();
    return {Variables.front()->getVariable(), Fragment ? Fragment->OffsetInBits : 0, true};
  }
  SmallVector<DbgVariableRecord *, 2> Records;
  if (!isa<Constant>(V))
    findDbgUsers(V, Records);
  erase_if(Records, [&](DbgVariableRecord *Record) {
    DILocalVariable *Variable = Record->getVariable();
    return Record->getExpression()->isComplex() || Record->hasArgList() || !isUsers(Ask, Variable->getName(), Variable->getFilename());
  });
  // Of two pointers that trade places, each is first what it is where it is defined.
  auto *Definition = dyn_cast<Instruction>(V);
  auto Rank = [&](DbgVariableRecord *Record) {
    bool IsLater = Definition && Record->getParent() != Definition->getParent();
    return std::tuple(bool(Record->getDebugLoc().getInlinedAt()), Record->getVariable()->getLine(), IsLater);
  };
  auto Best = min_element(Records, [&](auto *Left, auto *Right) { return Rank(Left) < Rank(Right); });
  if (Best == Records.end())
    return {};
  auto Fragment = (*Best)->getExpression()->getFragmentInfo();
  bool IsAddress = (*Best)->isAddressOfVariable() || (isa<AllocaInst>(V) && (*Best)->isDbgAssign());
  return {(*Best)->getVariable(), Fragment ? Fragment->OffsetInBits : 0, IsAddress};
}

// Where the source keeps a value, or with `IsAddress` the variable that it is the address of.
Place placeOf(Value *V, IsUsers Ask, bool &IsAddress, unsigned Depth = 0) {
  if (Holder Own = holderOf(V, Ask); Own.Variable) {
    Place Whole{Own.Variable->getName().str(), withoutQualifiers(Own.Variable->getType()), Own.Bits};
    IsAddress = Own.IsAddress;
    return IsAddress ? Whole : narrowed(Whole, Ask);
  }
  auto *Load = dyn_cast<LoadInst>(V);
  if (!Load || Depth == DeepestPath)
    return {};
  APInt Bytes(Load->getDataLayout().getIndexTypeSizeInBits(Load->getPointerOperandType()), 0);
  Value *Base = Load->getPointerOperand()->stripAndAccumulateConstantOffsets(Load->getDataLayout(), Bytes, true);
  Place Owner = placeOf(Base, Ask, IsAddress, Depth + 1);
  if (!Owner.Type || Bytes.isNegative() || (!IsAddress && !points(Owner.Type)))
    return {};
  if (!IsAddress)
    Owner = {Owner.Name, cast<DIDerivedType>(Owner.Type)->getBaseType(), 0};
  IsAddress = false;
  Owner.Bits += Bytes.getZExtValue() * 8;
  return narrowed(Owner, Ask);
}

Place placeOf(Value *V, IsUsers Ask) {
  bool IsAddress = false;
  return placeOf(V, Ask, IsAddress);
}

// What a pointer, an array or a library's container holds, at the level at which that has at most so many bits.
DIType *elementOf(DIType *Type, uint64_t Bits, IsUsers Ask, unsigned Depth = 0) {
  Type = withoutQualifiers(Type);
  if (!Type || Depth == DeepestPath)
    return nullptr;
  if (points(Type))
    return elementOf(cast<DIDerivedType>(Type)->getBaseType(), Bits, Ask, Depth + 1);
  auto *Record = dyn_cast<DICompositeType>(Type);
  if (asArray(Type) && Type->getSizeInBits() != Bits)
    return elementOf(Record->getBaseType(), Bits, Ask, Depth + 1);
  if (!Record || asArray(Type) || Record->getName().starts_with("complex<") || !narrowed({"", Type, 0}, Ask).Name.empty())
    return Type;
  for (DITemplateParameter *Parameter : Record->getTemplateParams())
    if (isa<DITemplateTypeParameter>(Parameter))
      return elementOf(Parameter->getType(), Bits, Ask, Depth + 1);
  return elementOf(memberAt(Record, 0), Bits, Ask, Depth + 1);
}

// Mirrors `Sighting` in declarations.rs.
enum class Sighting : uint32_t { InHeader, InBody, InClosure, AtExit, InScope };

// Mirrors `RawVariable` there.
struct LoopVariable {
  const char *Name;
  size_t NameLength;
  Value *Holder;
  int64_t Offset;
  uint32_t Line;
  Sighting Where;
  bool IsInteger;
};

LoopVariable described(DILocalVariable *Variable, Sighting Where) {
  auto *Basic = dyn_cast_or_null<DIBasicType>(withoutQualifiers(Variable->getType()));
  return {Variable->getName().data(), Variable->getName().size(), nullptr, 0, Variable->getLine(), Where,
          Basic && Basic->getSignedness()};
}

// Fills in the value that a record adds a constant to, whatever widths it goes through.
void readValue(DbgVariableRecord &Record, LoopVariable &Found) {
  if (Record.hasArgList() || Record.isKillLocation() || Record.isAddressOfVariable())
    return;
  int64_t Pushed = 0;
  for (DIExpression::ExprOperand Step : Record.getExpression()->expr_ops()) {
    uint64_t Op = Step.getOp();
    if (Op == dwarf::DW_OP_constu || Op == dwarf::DW_OP_consts)
      Pushed = Step.getArg(0);
    else if (Op == dwarf::DW_OP_plus_uconst)
      Found.Offset += Step.getArg(0);
    else if (Op == dwarf::DW_OP_plus || Op == dwarf::DW_OP_minus)
      Found.Offset += Op == dwarf::DW_OP_plus ? uint64_t(Pushed) : -uint64_t(Pushed);
    else if (Op != dwarf::DW_OP_LLVM_convert && Op != dwarf::DW_OP_stack_value)
      return;
  }
  Found.Holder = Record.getVariableLocationOp(0);
}

} // namespace

extern "C" {

bool polynest_describes_variables(Function *F) {
  DISubprogram *Own = F->getSubprogram();
  return Own && Own->getUnit() && Own->getUnit()->getEmissionKind() == DICompileUnit::FullDebug;
}

// The source variable or member that holds exactly this value, as a string that the caller frees; it may be empty.
char *polynest_variable_name(Value *V, IsUsers Ask) {
  bool IsAddress = false;
  Place At = placeOf(V, Ask, IsAddress);
  std::string Name = IsAddress || At.Name.empty() ? At.Name : nameAt(At, V->getType()->isPointerTy());
  // No container keeps a real number for its own ends.
  return strdup((Name.empty() && V->getType()->isFloatingPointTy() ? At.Name : Name).c_str());
}

// What follows the subscripts for a field of the elements behind a pointer, likewise. Where those are really runs of
// plain numbers, it is empty and `ScalarBytes` gets the size of one.
char *polynest_field_name(Value *Base, IsUsers Ask, uint64_t ElementBytes, uint64_t Field, uint64_t *ScalarBytes) {
  DIType *Element = elementOf(placeOf(Base, Ask).Type, ElementBytes * 8, Ask);
  auto *Basic = dyn_cast_or_null<DIBasicType>(Element);
  bool IsComplex = Basic ? Basic->getEncoding() == dwarf::DW_ATE_complex_float : Element && Element->getName().starts_with("complex<");
  *ScalarBytes = Basic && !IsComplex ? Basic->getSizeInBits() / 8 : 0;
  if (!Element || Element->getSizeInBits() != ElementBytes * 8)
    return strdup("");
  return strdup(IsComplex ? Field ? ".im" : ".re" : nameAt(narrowed({"", Element, Field * 8}, Ask), false).c_str());
}

// Returns 0 for no such dimension, 1 for a constant, 2 for a bound in a descriptor and 3 for any other. `Extent` gets 0
// unless it is constant.
uint32_t polynest_lower_bound(Value *Base, IsUsers Ask, uint32_t Dimension, int64_t *Constant, int64_t *Extent) {
  DICompositeType *Array = asArray(placeOf(Base, Ask).Type);
  auto *Range = Array && Dimension < Array->getElements().size() ? dyn_cast<DISubrange>(Array->getElements()[Dimension]) : nullptr;
  if (!Range)
    return 0;
  auto *Count = dyn_cast_if_present<ConstantInt *>(Range->getCount());
  *Extent = Count ? Count->getSExtValue() : 0;
  auto *Given = dyn_cast_if_present<ConstantInt *>(Range->getLowerBound());
  *Constant = Given ? Given->getSExtValue() : 1;
  return Given || !Range->getLowerBound() ? 1 : isa<DIExpression *>(Range->getLowerBound()) ? 2 : 3;
}

// Passes on each variable that may be a loop's own, at its first sighting. `Start` is where the user's code has the loop.
void polynest_loop_variables(Loop *L, DILocation *Start, IsUsers Ask, void *List, void (*Add)(void *, const LoopVariable *)) {
  SmallPtrSet<DILocalVariable *, 16> Seen;
  auto IsNew = [&](DILocalVariable *Variable) {
    return isUsers(Ask, Variable->getName(), Variable->getFilename()) && Seen.insert(Variable).second;
  };
  auto Search = [&](BasicBlock *Block, Sighting Where) {
    for (Instruction &At : *Block)
      for (DbgVariableRecord &Record : filterDbgVars(At.getDbgRecordRange())) {
        DILocalVariable *Variable = Record.getVariable();
        DISubprogram *Owner = Variable->getScope()->getSubprogram();
        bool IsOwn = Owner == Start->getScope()->getSubprogram();
        bool IsClosure = !IsOwn && Where != Sighting::AtExit && Owner->getName().starts_with("{closure");
        if (!(IsOwn || IsClosure) || (Where == Sighting::AtExit && !Record.isKillLocation()) || !IsNew(Variable))
          continue;
        LoopVariable Found = described(Variable, IsClosure ? Sighting::InClosure : Where);
        readValue(Record, Found);
        Add(List, &Found);
      }
  };
  for (BasicBlock *Block : L->blocks())
    if (none_of(L->getSubLoops(), [&](Loop *Inner) { return Inner->contains(Block); }))
      Search(Block, Block == L->getHeader() ? Sighting::InHeader : Sighting::InBody);
  // flang stores to a loop's variable after the loop, and often that record is all that is left of it.
  BasicBlock *Exit = L->getLoopLatch() ? L->getUniqueLatchExitBlock() : nullptr;
  for (unsigned Step = 0; Exit && Step < 4 && none_of(*Exit, [](Instruction &At) { return At.hasDbgRecords(); }); ++Step)
    Exit = Exit->getSingleSuccessor();
  if (Exit)
    Search(Exit, Sighting::AtExit);
  for (Metadata *Node : Start->getScope()->getSubprogram()->getRetainedNodes())
    if (auto *Variable = dyn_cast<DILocalVariable>(Node); Variable && Variable->getLine() == Start->getLine())
      if (isa<DILexicalBlockBase>(Variable->getScope()) &&
          is_contained({static_cast<DIScope *>(Variable->getScope()), Variable->getScope()->getScope()}, Start->getScope()) && IsNew(Variable)) {
        LoopVariable Found = described(Variable, Sighting::InScope);
        Add(List, &Found);
      }
}
}
