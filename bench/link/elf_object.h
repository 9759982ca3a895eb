// Just enough of a trusted ELF object's tables for the harness.
#pragma once

#include <elf.h>

#include <stdexcept>
#include <string>

template <class Item> struct Span {
    const Item *first = nullptr;
    size_t size = 0;

    const Item *begin() const { return first; }
    const Item *end() const { return first + size; }
    const Item &operator[](size_t index) const { return first[index]; }
};

struct ElfObject {
    const char *base;
    Span<Elf64_Shdr> sections;
    Span<Elf64_Sym> symbols;

    explicit ElfObject(const std::string &bytes) : base(bytes.data()) {
        if (bytes.rfind(ELFMAG, 0) != 0) throw std::runtime_error("not an ELF object");
        sections = {reinterpret_cast<const Elf64_Shdr *>(base + header().e_shoff), header().e_shnum};
        for (const Elf64_Shdr &section : sections) {
            if (section.sh_type != SHT_SYMTAB) continue;
            symbols = contents<Elf64_Sym>(section);
            symbol_names = base + sections[section.sh_link].sh_offset;
        }
    }

    const Elf64_Ehdr &header() const { return *reinterpret_cast<const Elf64_Ehdr *>(base); }

    template <class Item> Span<Item> contents(const Elf64_Shdr &section) const {
        return {reinterpret_cast<const Item *>(base + section.sh_offset), section.sh_size / sizeof(Item)};
    }

    std::string name(const Elf64_Sym &symbol) const { return symbol_names + symbol.st_name; }
    std::string name(const Elf64_Shdr &section) const {
        return base + sections[header().e_shstrndx].sh_offset + section.sh_name;
    }

private:
    const char *symbol_names = nullptr;
};
