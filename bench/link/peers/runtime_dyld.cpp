// RuntimeDyld, driven directly. It unloads only by destruction, so each link gets its own linker and memory
// manager; process symbols stay cached across links.
#include <dlfcn.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>

#include <optional>

#include "link/contender.h"
#include "link/peers/llvm_error.h"

namespace {

using namespace llvm;

class ProcessSymbols : public LegacyJITSymbolResolver {
public:
    JITSymbol findSymbolInLogicalDylib(const std::string &) override { return nullptr; }

    JITSymbol findSymbol(const std::string &name) override {
        uint64_t &address = addresses[name];
        if (!address) address = reinterpret_cast<uint64_t>(dlsym(RTLD_DEFAULT, name.c_str()));
        return {address, JITSymbolFlags::Exported};
    }

private:
    StringMap<uint64_t> addresses;
};

class Memory : public SectionMemoryManager {
public:
    // Reserving takes one mapping for all sections, which is quicker on some inputs and slower on others.
    explicit Memory(bool reserve) : SectionMemoryManager(nullptr, reserve) {}

    uint8_t *allocateDataSection(uintptr_t size, unsigned alignment, unsigned id, StringRef name,
                                 bool read_only) override {
        uint8_t *address = SectionMemoryManager::allocateDataSection(size, alignment, id, name, read_only);
        if (name == ".init_array") init_array = reinterpret_cast<void (**)()>(address);
        return address;
    }

    void (**init_array)() = nullptr;
};

// The allocated size includes room for stubs, so only the object knows the true one.
size_t init_array_bytes(const object::ObjectFile &object) {
    for (const object::SectionRef &section : object.sections())
        if (check(section.getName()) == ".init_array") return section.getSize();
    return 0;
}

class Dyld : public Linker {
public:
    Dyld(const Input &input, bool reserve) : files(input.read()), reserve(reserve) {
        if (files.size() > 1 || files[0].is_archive()) throw std::runtime_error("takes one object and no archive");
    }

    Entry link() override {
        auto object = check(object::ObjectFile::createObjectFile(MemoryBufferRef(files[0].bytes, files[0].path)));
        linker.emplace(memory.emplace(reserve), process);
        linker->loadObject(*object);
        if (!linker->hasError()) linker->finalizeWithMemoryManagerLocking();
        if (linker->hasError()) throw std::runtime_error(linker->getErrorString().str());
        if (memory->init_array) Constructors{memory->init_array, init_array_bytes(*object)}.run();
        return reinterpret_cast<Entry>(symbol("entry"));
    }

    uint64_t symbol(const char *name) override { return linker->getSymbol(name).getAddress(); }

    void dispose() override {
        linker->deregisterEHFrames();
        linker.reset();
        memory.reset();
    }

private:
    std::vector<InputFile> files;
    bool reserve;
    ProcessSymbols process;
    std::optional<Memory> memory;
    std::optional<RuntimeDyld> linker;
};

}  // namespace

std::unique_ptr<Linker> make_runtime_dyld(const Input &input) { return std::make_unique<Dyld>(input, false); }
std::unique_ptr<Linker> make_runtime_dyld_reserve(const Input &input) { return std::make_unique<Dyld>(input, true); }
