// Lets equal nests share their new code, as the copies that inlining, templates and macros make often can.

#include "finished.h"
#include "trial.h"

#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/FunctionComparator.h"

using namespace llvm;

// A sanitizer's report must name the nest that is at fault.
static bool mayShare(const Function &F) {
  auto Has = [&](Attribute::AttrKind Kind) { return F.hasFnAttribute(Kind); };
  Attribute::AttrKind Sanitizers[] = {Attribute::SanitizeAddress, Attribute::SanitizeHWAddress, Attribute::SanitizeMemory,
                                      Attribute::SanitizeThread};
  return polynest::isGenerated(F) && F.hasLocalLinkage() && none_of(Sanitizers, Has);
}

// The comparison leaves out source lines and alias scopes. The scopes say that a written array is apart from those with
// other bases, which equal instructions have in common. LLVM comes to new code last, so none has been optimized yet.
void polynest::mergeEqualCode(Function &Last, FunctionAnalysisManager &AM) {
  Module &M = *Last.getParent();
  // Functions become equal once those that they call have merged.
  for (bool HasMerged = true; std::exchange(HasMerged, false);)
    for (Function &New : make_early_inc_range(make_range(std::next(Last.getIterator()), M.end()))) {
      if (!mayShare(New))
        continue;
      GlobalNumberState Numbers;
      auto Earlier = make_range(M.begin(), New.getIterator());
      auto Twin = find_if(Earlier, [&](Function &Old) {
        return Old.getFunctionType() == New.getFunctionType() && mayShare(Old) &&
               FunctionComparator(&Old, &New, &Numbers).compare() == 0;
      });
      if (Twin == Earlier.end())
        continue;
      New.replaceAllUsesWith(&*Twin);
      polynest_discard_function(&AM, &New);
      HasMerged = true;
    }
}
