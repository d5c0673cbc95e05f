//! A polyhedral loop-nest optimizer for LLVM.
