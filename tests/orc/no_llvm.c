/* A program that has not loaded libLLVM is told so. */
#include <llvm-c/LLJIT.h>
#include <stdio.h>

int main(void) {
    LLVMOrcLLJITRef jit;
    char *message = LLVMGetErrorMessage(LLVMOrcCreateLLJIT(&jit, LLVMOrcCreateLLJITBuilder()));
    puts(message);
    LLVMDisposeErrorMessage(message);
    return jit != NULL;
}
