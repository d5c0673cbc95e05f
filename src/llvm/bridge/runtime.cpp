// What new code adds to its module beside functions, and what the module says about where it will run.

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

static constexpr StringLiteral DistanceSuffix = ".distance";

extern "C" {

// Whether the code is for a process under an operating system, where memory that is never touched costs nothing.
bool polynest_is_for_process(Function *F) {
  const Triple &Target = F->getParent()->getTargetTriple();
  std::optional<CodeModel::Model> Model = F->getParent()->getCodeModel();
  bool HasSystem = Target.isOSLinux() || Target.isOSDarwin() || Target.isOSFreeBSD() || Target.isOSNetBSD() ||
                   Target.isOSOpenBSD();
  return HasSystem && Model != CodeModel::Kernel && Model != CodeModel::Tiny;
}

// A constant that holds the distance from itself to zeroed memory, of which the linker keeps one copy.
//
// The memory is a common symbol, since lld does not merge comdats that link-time passes have made. A distance of
// 64 bits reaches it behind any amount of the program's own data, and needs no relocation when the program loads.
GlobalVariable *polynest_distance_to_zeros(Function *F, const char *Name, uint64_t Bytes, unsigned Alignment) {
  Module &M = *F->getParent();
  std::string DistanceName = (Name + DistanceSuffix).str();
  if (GlobalVariable *Known = M.getNamedGlobal(DistanceName))
    return Known;
  Type *Word = Type::getInt64Ty(M.getContext()), *Room = ArrayType::get(Type::getInt8Ty(M.getContext()), Bytes);
  GlobalVariable *Zeros = M.getNamedGlobal(Name);
  if (!Zeros) {
    Zeros = new GlobalVariable(M, Room, false, GlobalValue::CommonLinkage, Constant::getNullValue(Room), Name);
    Zeros->setVisibility(GlobalValue::HiddenVisibility);
    Zeros->setAlignment(Align(Alignment));
  }
  auto *Distance = new GlobalVariable(M, Word, true, GlobalValue::PrivateLinkage, nullptr, DistanceName);
  Distance->setInitializer(
      ConstantExpr::getSub(ConstantExpr::getPtrToInt(Zeros, Word), ConstantExpr::getPtrToInt(Distance, Word)));
  Distance->setAlignment(Align(8));
  // A sanitizer would move the constant into a padded copy, or tag its address.
  GlobalValue::SanitizerMetadata Exempt;
  Exempt.NoAddress = Exempt.NoHWAddress = true;
  Distance->setSanitizerMetadata(Exempt);
  return Distance;
}

// Takes the memory of this name out of the module again, unless code uses it.
void polynest_forget_zeros(Function *F, const char *Name) {
  GlobalVariable *Distance = F->getParent()->getNamedGlobal((Name + DistanceSuffix).str());
  if (!Distance || any_of(Distance->users(), IsaPred<Instruction>))
    return;
  Distance->setInitializer(nullptr);
  for (GlobalVariable *Unused : {Distance, F->getParent()->getNamedGlobal(Name)}) {
    if (Unused)
      Unused->removeDeadConstantUsers();
    if (Unused && Unused->use_empty())
      Unused->eraseFromParent();
  }
}

void polynest_run_at_start(Function *F, int Priority) { appendToGlobalCtors(*F->getParent(), F, Priority); }
}
