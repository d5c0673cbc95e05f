// Reads a function's annotations, and forwards its name to LLVM's demanglers.

#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/GlobalVariable.h"

using namespace llvm;

extern "C" {

// Whether `annotate(Text)` was written on the function: clang lists such pairs in `llvm.global.annotations`.
bool polynest_has_annotation(Function *F, const char *Text) {
  return any_of(F->users(), [&](User *Entry) {
    if (!isa<ConstantStruct>(Entry) || Entry->getNumOperands() < 2 || Entry->getOperand(0) != F)
      return false;
    auto *Note = dyn_cast<GlobalVariable>(Entry->getOperand(1));
    if (!Note || Note->getSection() != "llvm.metadata" || !Note->hasInitializer())
      return false;
    auto *Bytes = dyn_cast<ConstantDataArray>(Note->getInitializer());
    return Bytes && Bytes->isCString() && Bytes->getAsCString() == Text;
  });
}

// Returns null for a name that is not mangled, else a string that the caller frees.
char *polynest_demangled_name(Function *F) {
  // LLVM names its copies of a function by a suffix such as `.llvm.123`, which the demanglers refuse.
  StringRef Name = F->getName();
  std::string Symbol = Name.substr(0, std::min(Name.find(".llvm."), Name.find(".specialized."))).str();
  if (Name.starts_with("_R"))
    return rustDemangle(Symbol);
  ItaniumPartialDemangler Demangler;
  if (!Name.starts_with("_Z") || Demangler.partialDemangle(Symbol.c_str()))
    return nullptr;
  // Rust's legacy names have no parameters, so they read as data.
  return Demangler.isFunction() ? Demangler.getFunctionName(nullptr, nullptr)
                                : Demangler.finishDemangle(nullptr, nullptr);
}
}
