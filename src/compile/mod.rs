//! LLVM IR and assembly to objects.
