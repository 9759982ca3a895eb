// The floor: copy sections into one standing RWX buffer and patch them. Parsing, layout, symbol resolution, range
// checks and unwind registration all happen beforehand, untimed.
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "link/contender.h"
#include "link/elf_object.h"

extern "C" void __register_frame(void *eh_frame);

namespace {

// `jmp *address(%rip)`, whose operand doubles as the GOT entry.
struct Stub {
    uint8_t jump[8] = {0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc};
    uint64_t address = 0;
};

struct Copy {
    char *to;
    const void *from;  // Null for zeroes.
    size_t size;
};

struct Patch {
    char *place;
    uint64_t target;
};

class Bare : public Linker {
public:
    explicit Bare(const Input &input) : files(input.read()), object(files[0].bytes) {
        if (files.size() > 1) throw std::runtime_error("takes one object and no archive");
        if (object.header().e_machine != EM_X86_64) throw std::runtime_error("takes only x86-64 code");
        lay_out();
        for (const Elf64_Shdr &section : object.sections)
            if (section.sh_type == SHT_RELA && section_addresses[section.sh_info])
                for (const Elf64_Rela &relocation : object.contents<Elf64_Rela>(section))
                    plan(relocation, section_addresses[section.sh_info] + relocation.r_offset);
        copies.push_back({stub_area, stubs.data(), stubs.size() * sizeof(Stub)});
        for (const Elf64_Sym &symbol : object.symbols)
            if (object.name(symbol) == "entry") entry = reinterpret_cast<Entry>(address_of(symbol));
        link();
        if (eh_frame) __register_frame(eh_frame);
    }

    Entry link() override {
        for (const Copy &copy : copies)
            copy.from ? std::memcpy(copy.to, copy.from, copy.size) : std::memset(copy.to, 0, copy.size);
        for (const Patch &patch : relative_patches) {
            uint32_t offset = patch.target - reinterpret_cast<uint64_t>(patch.place);
            std::memcpy(patch.place, &offset, sizeof offset);
        }
        for (const Patch &patch : absolute_patches) std::memcpy(patch.place, &patch.target, sizeof patch.target);
        constructors.run();
        return entry;
    }

    uint64_t symbol(const char *) override { return 0; }
    void dispose() override {}

private:
    void lay_out() {
        // The gap leaves the zero word that ends .eh_frame.
        constexpr size_t gap = 4;
        size_t capacity = (object.symbols.size + 1) * sizeof(Stub);
        for (const Elf64_Shdr &section : object.sections) capacity += section.sh_size + section.sh_addralign + gap;
        void *buffer = mmap(nullptr, capacity, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (buffer == MAP_FAILED) throw std::runtime_error("cannot map RWX memory");

        uintptr_t next = reinterpret_cast<uintptr_t>(buffer);
        auto allocate = [&](size_t size, size_t alignment) {
            uintptr_t start = (next + alignment - 1) & -alignment;
            next = start + size + gap;
            return reinterpret_cast<char *>(start);
        };
        for (const Elf64_Shdr &section : object.sections) {
            if (section.sh_flags & SHF_TLS) throw std::runtime_error("has no thread-local storage");
            bool loaded = section.sh_flags & SHF_ALLOC;
            char *address = loaded ? allocate(section.sh_size, std::max<size_t>(section.sh_addralign, 1)) : nullptr;
            section_addresses.push_back(address);
            if (!loaded || section.sh_size == 0) continue;
            const char *bytes = section.sh_type == SHT_NOBITS ? nullptr : object.base + section.sh_offset;
            copies.push_back({address, bytes, section.sh_size});
            if (object.name(section) == ".eh_frame") eh_frame = address;
            if (object.name(section) == ".init_array")
                constructors = {reinterpret_cast<void (**)()>(address), section.sh_size};
        }
        stub_area = allocate(0, alignof(Stub));
    }

    uint64_t address_of(const Elf64_Sym &symbol) const {
        if (symbol.st_shndx >= SHN_LORESERVE) throw std::runtime_error("has no common or absolute symbols");
        if (symbol.st_shndx != SHN_UNDEF)
            return reinterpret_cast<uint64_t>(section_addresses[symbol.st_shndx]) + symbol.st_value;
        void *address = dlsym(RTLD_DEFAULT, object.name(symbol).c_str());
        if (!address && ELF64_ST_BIND(symbol.st_info) != STB_WEAK)
            throw std::runtime_error("undefined symbol " + object.name(symbol));
        return reinterpret_cast<uint64_t>(address);
    }

    uint64_t stub_for(uint64_t address) {
        auto [position, is_new] = stub_indices.emplace(address, stubs.size());
        if (is_new) stubs.emplace_back().address = address;
        return reinterpret_cast<uint64_t>(stub_area) + position->second * sizeof(Stub);
    }

    void plan(const Elf64_Rela &relocation, char *place) {
        const Elf64_Sym &symbol = object.symbols[ELF64_R_SYM(relocation.r_info)];
        uint64_t target = address_of(symbol);
        switch (unsigned type = ELF64_R_TYPE(relocation.r_info)) {
        case R_X86_64_64: return absolute_patches.push_back({place, target + relocation.r_addend});
        case R_X86_64_PC32: break;
        case R_X86_64_PLT32:
            if (symbol.st_shndx == SHN_UNDEF) target = stub_for(target);
            break;
        case R_X86_64_GOTPCREL:
        case R_X86_64_GOTPCRELX:
        case R_X86_64_REX_GOTPCRELX: target = stub_for(target) + offsetof(Stub, address); break;
        default: throw std::runtime_error("has no relocation type " + std::to_string(type));
        }
        target += relocation.r_addend;
        int64_t offset = target - reinterpret_cast<uint64_t>(place);
        if (offset != int32_t(offset)) throw std::runtime_error("cannot reach " + object.name(symbol));
        relative_patches.push_back({place, target});
    }

    std::vector<InputFile> files;
    ElfObject object;
    std::vector<char *> section_addresses;
    char *stub_area = nullptr;
    char *eh_frame = nullptr;
    std::vector<Stub> stubs;
    std::map<uint64_t, size_t> stub_indices;
    std::vector<Copy> copies;
    std::vector<Patch> relative_patches, absolute_patches;
    Constructors constructors;
    Entry entry = nullptr;
};

}  // namespace

std::unique_ptr<Linker> make_bare(const Input &input) { return std::make_unique<Bare>(input); }
