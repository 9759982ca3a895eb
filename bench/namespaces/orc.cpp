// ORC at its fastest: JITLink on a slab, with no LLJIT, platform, verifier or threads. One target machine at O0 and one
// context serve every module.
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/EHFrameRegistrationPlugin.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/IRCompileLayer.h>
#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/ExecutionEngine/Orc/MapperJITLinkMemoryManager.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>

#include "link/peers/llvm_error.h"
#include "namespaces/contender.h"

namespace {

using namespace llvm;
using namespace llvm::orc;

constexpr size_t slab_bytes = 64 << 20;

std::unique_ptr<TargetMachine> fastest_machine() {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    JITTargetMachineBuilder builder = check(JITTargetMachineBuilder::detectHost());
    builder.setCodeGenOptLevel(CodeGenOptLevel::None).setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
    return check(builder.createTargetMachine());
}

class Orc : public Contender {
public:
    Orc() {
        objects.addPlugin(check(EHFrameRegistrationPlugin::Create(session)));
        JITDylib &process = session.createBareJITDylib("process");
        process.addGenerator(check(DynamicLibrarySearchGenerator::GetForCurrentProcess('\0')));
        library.addToLinkOrder(process);
    }

    ~Orc() override {
        trackers.clear();
        consumeError(session.endSession());
    }

    void add_object(const std::string &bytes) override {
        check(objects.add(new_tracker(), MemoryBuffer::getMemBufferCopy(bytes)));
    }

    void add_ir(const std::string &text) override {
        SMDiagnostic diagnostic;
        auto module = context.withContextDo([&](LLVMContext *it) { return parseAssemblyString(text, diagnostic, *it); });
        if (!module) throw std::runtime_error(diagnostic.getMessage().str());
        module->setDataLayout(layout);
        check(compiler.add(new_tracker(), ThreadSafeModule(std::move(module), context)));
    }

    Entry look_up(const char *name) override { return check(session.lookup({&library}, name)).getAddress().toPtr<Entry>(); }

    void remove_newest() override {
        check(trackers.back()->remove());
        trackers.pop_back();
    }

private:
    ResourceTrackerSP new_tracker() { return trackers.emplace_back(library.createResourceTracker()); }

    std::unique_ptr<TargetMachine> machine = fastest_machine();
    DataLayout layout = machine->createDataLayout();
    ThreadSafeContext context{std::make_unique<LLVMContext>()};
    ExecutionSession session{check(SelfExecutorProcessControl::Create(
        nullptr, std::make_unique<InPlaceTaskDispatcher>(),
        check(MapperJITLinkMemoryManager::CreateWithMapper<InProcessMemoryMapper>(slab_bytes))))};
    ObjectLinkingLayer objects{session};
    IRCompileLayer compiler{session, objects, std::make_unique<SimpleCompiler>(*machine)};
    JITDylib &library = session.createBareJITDylib("library");
    std::vector<ResourceTrackerSP> trackers;
};

}  // namespace

std::unique_ptr<Contender> make_orc() { return std::make_unique<Orc>(); }
