// The parts of modules, target machines and pass pipelines that LLVM's C interface leaves out.

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

extern "C" {

void polynest_initialize_targets() {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllAsmPrinters();
  InitializeAllAsmParsers();
}

// Returns null unless the bytes are bitcode that names its producer, else a string that the caller frees.
char *polynest_bitcode_producer(const char *Bytes, size_t Length) {
  auto Producer = expectedToOptional(getBitcodeProducerString(MemoryBufferRef(StringRef(Bytes, Length), "")));
  return Producer ? strdup(Producer->c_str()) : nullptr;
}

bool polynest_knows_processor(TargetMachine *Machine, const char *Name) {
  return Machine->getMCSubtargetInfo()->isCPUStringValid(Name);
}

bool polynest_has_vectorized_loop(Function *F) {
  return any_of(*F, [](BasicBlock &Block) {
    MDNode *Hints = Block.getTerminator()->getMetadata(LLVMContext::MD_loop);
    return Hints && Hints->getNumOperands() > 0 && any_of(drop_begin(Hints->operands()), [](const MDOperand &Operand) {
      auto *Hint = dyn_cast_or_null<MDNode>(Operand);
      return Hint && Hint->getNumOperands() > 0 && Hint->getOperand(0).equalsStr("llvm.loop.isvectorized");
    });
  });
}
}
