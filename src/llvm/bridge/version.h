// All of LLVM's C++ interface that differs between the versions that polynest serves. version.rs has the rest.

#pragma once

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"

// What the newest LLVM has, for older ones.
#if LLVM_VERSION_MAJOR < 22
namespace llvm {

inline void findDbgUsers(Value *V, SmallVectorImpl<DbgVariableRecord *> &Records) {
  SmallVector<DbgVariableIntrinsic *, 1> Calls;
  findDbgUsers(Calls, V, &Records);
}

template <typename Callable> struct scope_exit : detail::scope_exit<Callable> {
  explicit scope_exit(Callable Exit) : detail::scope_exit<Callable>(std::move(Exit)) {}
};

} // namespace llvm
#endif

// These are templates so that only their callers need the headers of their types.
namespace polynest {

template <typename Analysis, typename Location>
bool mayBeErrno(Analysis &Aliases, const Location &Place, llvm::Module *M) {
#if LLVM_VERSION_MAJOR < 22
  return true;
#else
  using Result = decltype(Aliases.aliasErrno(Place, M));
  return Aliases.aliasErrno(Place, M) != Result::NoAlias;
#endif
}

template <typename Target> auto *createSubtargetInfo(const Target &Of, const llvm::Triple &Triple) {
#if LLVM_VERSION_MAJOR < 22
  return Of.createMCSubtargetInfo(Triple.str(), "", "");
#else
  return Of.createMCSubtargetInfo(Triple, "", "");
#endif
}

// It does not keep LCSSA form.
template <typename Expander, typename Evolution> Expander createExpander(Evolution &SE) {
#if LLVM_VERSION_MAJOR < 22
  return Expander(SE, SE.getDataLayout(), "polynest", false);
#else
  return Expander(SE, "polynest", false);
#endif
}

} // namespace polynest
