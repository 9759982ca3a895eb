//! The functions of llvm-c's Error.h, Orc.h, OrcEE.h, LLJIT.h and LLJITUtils.h, whose comments are their contract.
//!
//! Every `LLVMOrc*` function of every supported version is here, so none of our handles can reach LLVM's own.
#![allow(unsafe_code, non_snake_case)]

mod arguments;
mod dylib;
mod errors;
mod generators;
mod jit;
mod layers;
mod modules;
mod responsibility;
mod session;
mod units;
