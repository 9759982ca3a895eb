// jitcore and LLVM, each through its C interface.
#pragma once

#include <jitcore.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace bench {

// The complaint is read last, since the call that is checked may have set it.
template <class Text> void require(bool holds, const Text &complaint) {
    if (!holds) throw std::runtime_error(complaint);
}

// A linked `long entry(void)`.
struct Program {
    struct Dispose {
        void operator()(JitcoreLibrary *library) const { jitcore_library_dispose(library, nullptr); }
    };
    std::unique_ptr<JitcoreLibrary, Dispose> library;
    long (*entry)();
};

class Jitcore {
public:
    explicit Jitcore(uint32_t level, const char *llvm = nullptr) {
        JitcoreOptions options = {};
        options.size = sizeof options, options.level = level, options.llvm = llvm;
        engine = jitcore_engine_new(&options, &error);
        require(engine, error);
    }
    Jitcore(const Jitcore &) = delete;
    ~Jitcore() { jitcore_engine_dispose(engine); }

    void compile(const std::string &ir) {
        JitcoreInput input = {JITCORE_INPUT_IR, ir.data(), ir.size(), nullptr};
        JitcoreCompiled *compiled = jitcore_compile(engine, &input, &error);
        require(compiled, error);
        jitcore_compiled_dispose(compiled);
    }

    Program link(uint32_t kind, const std::string &bytes, const char *name = "program") {
        JitcoreInput inputs[] = {{kind, bytes.data(), bytes.size(), nullptr}, {JITCORE_INPUT_PROCESS, nullptr, 0, nullptr}};
        JitcoreSymbol entry = {"entry", 0};
        JitcoreLibrary *library = jitcore_link(engine, name, inputs, 2, nullptr, 0, &entry, 1, &error);
        require(library, error);
        return {{library, {}}, reinterpret_cast<long (*)()>(entry.address)};
    }

private:
    JitcoreEngine *engine;
    char *error = nullptr;
};

// At its fastest level, with one target machine for every module.
class Llvm {
public:
    Llvm() {
        LLVMInitializeNativeTarget();
        LLVMInitializeNativeAsmPrinter();
        LLVMTargetRef target;
        require(!LLVMGetTargetFromTriple(triple, &target, &error), error);
        machine = LLVMCreateTargetMachine(target, triple, LLVMGetHostCPUName(), LLVMGetHostCPUFeatures(),
                                          LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall);
    }

    // Parses, verifies and generates an object.
    std::string compile(const std::string &ir) {
        LLVMContextRef context = LLVMContextCreate();
        LLVMModuleRef module;
        LLVMMemoryBufferRef source = LLVMCreateMemoryBufferWithMemoryRange(ir.data(), ir.size(), "ir", true), object;
        require(!LLVMParseIRInContext(context, source, &module, &error), error);
        require(!LLVMVerifyModule(module, LLVMReturnStatusAction, nullptr), "the IR is invalid");
        LLVMSetTarget(module, triple);
        require(!LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &error, &object), error);
        std::string bytes(LLVMGetBufferStart(object), LLVMGetBufferSize(object));
        LLVMDisposeMemoryBuffer(object);
        LLVMContextDispose(context);
        return bytes;
    }

private:
    static constexpr const char *triple = "x86_64-pc-linux-gnu";
    LLVMTargetMachineRef machine;
    char *error = nullptr;
};

}  // namespace bench
