// TinyCC as a loader of objects. It needs a new state for each link, maps code RWX and registers no unwind tables.
#include <ar.h>
#include <dlfcn.h>
#include <libtcc.h>

#include <set>
#include <stdexcept>

#include "link/contender.h"
#include "link/elf_object.h"

namespace {

std::vector<std::string> objects_in(const InputFile &file) {
    if (!file.is_archive()) return {file.bytes};
    std::vector<std::string> members;
    for (size_t offset = SARMAG; offset + sizeof(ar_hdr) <= file.bytes.size();) {
        size_t size = std::stoul(file.bytes.substr(offset + offsetof(ar_hdr, ar_size), sizeof ar_hdr::ar_size));
        std::string member = file.bytes.substr(offset + sizeof(ar_hdr), size);
        if (member.rfind(ELFMAG, 0) == 0) members.push_back(std::move(member));
        offset += sizeof(ar_hdr) + size + size % 2;
    }
    return members;
}

struct Import {
    std::string name;
    void *address = nullptr;
};

std::vector<Import> imports_of(const std::vector<InputFile> &files) {
    std::set<std::string> used, defined;
    for (const InputFile &file : files) {
        for (const std::string &bytes : objects_in(file)) {
            ElfObject object(bytes);
            for (const Elf64_Sym &symbol : object.symbols)
                if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
                    (symbol.st_shndx == SHN_UNDEF ? used : defined).insert(object.name(symbol));
        }
    }
    std::vector<Import> imports;
    for (const std::string &name : used)
        if (!defined.count(name) && name != "_GLOBAL_OFFSET_TABLE_") imports.push_back({name});
    return imports;
}

class TinyCC : public Linker {
public:
    // It reads objects only from files. A path in the page cache is quicker than a memfd behind /proc.
    explicit TinyCC(const Input &input) : paths(input.paths), imports(imports_of(input.read())) {}

    Entry link() override {
        state = tcc_new();
        // -nostdlib spares it reading libc on every link, but then it must be handed each import.
        tcc_set_options(state, "-nostdlib");
        tcc_set_output_type(state, TCC_OUTPUT_MEMORY);
        for (const std::string &path : paths)
            if (tcc_add_file(state, path.c_str()) < 0) throw std::runtime_error("tcc_add_file failed");
        for (Import &import : imports) {
            if (!import.address) import.address = dlsym(RTLD_DEFAULT, import.name.c_str());
            if (import.address) tcc_add_symbol(state, import.name.c_str(), import.address);
        }
#ifdef TCC_RELOCATE_AUTO
        int status = tcc_relocate(state, TCC_RELOCATE_AUTO);
#else
        int status = tcc_relocate(state);
#endif
        if (status < 0) throw std::runtime_error("tcc_relocate failed");
        return reinterpret_cast<Entry>(symbol("entry"));
    }

    uint64_t symbol(const char *name) override { return reinterpret_cast<uint64_t>(tcc_get_symbol(state, name)); }
    void dispose() override { tcc_delete(state); }

private:
    std::vector<std::string> paths;
    std::vector<Import> imports;
    TCCState *state = nullptr;
};

}  // namespace

std::unique_ptr<Linker> make_tinycc(const Input &input) { return std::make_unique<TinyCC>(input); }
