// ORC with JITLink, stripped for speed: no LLJIT, no platform, no threads. One session serves every link, and
// process symbols stay cached in a JITDylib of their own.
#include <llvm/ExecutionEngine/Orc/EHFrameRegistrationPlugin.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/MapperJITLinkMemoryManager.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include "link/contender.h"
#include "link/peers/llvm_error.h"

namespace {

using namespace llvm;
using namespace llvm::orc;

constexpr size_t slab_bytes = 64 << 20;

// Without a platform, ORC would strip .init_array.
class ConstructorFinder : public ObjectLinkingLayer::Plugin {
public:
    explicit ConstructorFinder(std::vector<Constructors> &found) : found(found) {}

    void modifyPassConfig(MaterializationResponsibility &, jitlink::LinkGraph &graph,
                          jitlink::PassConfiguration &passes) override {
        jitlink::Section *section = graph.findSectionByName(".init_array");
        if (!section) return;
        for (jitlink::Block *block : section->blocks())
            graph.addAnonymousSymbol(*block, 0, block->getSize(), /*IsCallable=*/false, /*IsLive=*/true);
        passes.PostFixupPasses.push_back([this, section](jitlink::LinkGraph &) {
            jitlink::SectionRange range(*section);
            found.push_back({range.getStart().toPtr<void (**)()>(), range.getSize()});
            return Error::success();
        });
    }

    Error notifyFailed(MaterializationResponsibility &) override { return Error::success(); }
    Error notifyRemovingResources(JITDylib &, ResourceKey) override { return Error::success(); }
    void notifyTransferringResources(JITDylib &, ResourceKey, ResourceKey) override {}

private:
    std::vector<Constructors> &found;
};

class Orc : public Linker {
public:
    Orc(const Input &input, bool use_slab) : files(input.read()), use_slab(use_slab) {}

    ~Orc() override {
        tracker = nullptr;
        if (session) consumeError(session->endSession());
    }

    void start() override {
        std::unique_ptr<jitlink::JITLinkMemoryManager> memory;
        if (use_slab) memory = check(MapperJITLinkMemoryManager::CreateWithMapper<InProcessMemoryMapper>(slab_bytes));
        session = std::make_unique<ExecutionSession>(check(SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<InPlaceTaskDispatcher>(), std::move(memory))));
        layer = std::make_unique<ObjectLinkingLayer>(*session);
        layer->addPlugin(check(EHFrameRegistrationPlugin::Create(*session)));
        layer->addPlugin(std::make_unique<ConstructorFinder>(constructors));
        process = &session->createBareJITDylib("process");
        process->addGenerator(check(DynamicLibrarySearchGenerator::GetForCurrentProcess('\0')));
        create_library();
    }

    Entry link() override {
        tracker = library->createResourceTracker();
        for (const InputFile &file : files) {
            auto buffer = MemoryBuffer::getMemBuffer(file.bytes, file.path, /*RequiresNullTerminator=*/false);
            if (file.is_archive()) {
                library->addGenerator(check(StaticLibraryDefinitionGenerator::Create(*layer, std::move(buffer))));
                has_archive = true;
            } else {
                check(layer->add(tracker, std::move(buffer)));
            }
        }
        auto entry = reinterpret_cast<Entry>(symbol("entry"));
        for (const Constructors &table : constructors) table.run();
        constructors.clear();
        return entry;
    }

    uint64_t symbol(const char *name) override {
        return check(session->lookup(search_order, session->intern(name))).getAddress().getValue();
    }

    // Emptying the JITDylib is cheaper than replacing it, but archive members escape the tracker.
    void dispose() override {
        if (!has_archive) return check(tracker->remove());
        check(session->removeJITDylib(*library));
        create_library();
    }

private:
    void create_library() {
        library = &session->createBareJITDylib("library");
        library->addToLinkOrder(*process);
        search_order = {{library, JITDylibLookupFlags::MatchAllSymbols}};
    }

    std::vector<InputFile> files;
    bool use_slab;
    bool has_archive = false;
    std::vector<Constructors> constructors;
    std::unique_ptr<ExecutionSession> session;
    std::unique_ptr<ObjectLinkingLayer> layer;
    JITDylib *process = nullptr;
    JITDylib *library = nullptr;
    JITDylibSearchOrder search_order;
    ResourceTrackerSP tracker;
};

}  // namespace

std::unique_ptr<Linker> make_orc(const Input &input) { return std::make_unique<Orc>(input, false); }
std::unique_ptr<Linker> make_orc_slab(const Input &input) { return std::make_unique<Orc>(input, true); }
