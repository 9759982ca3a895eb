// glibc loading a shared library that the system linker made beforehand from the same code.
#include <dlfcn.h>
#include <unistd.h>

#include <stdexcept>

#include "link/contender.h"

namespace {

class Dlopen : public Linker {
public:
    explicit Dlopen(const Input &input) : path(input.prelinked_path) {
        if (access(path.c_str(), F_OK) != 0) throw std::runtime_error("there is no prelinked twin");
    }

    Entry link() override {
        handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (!handle) throw std::runtime_error(dlerror());
        return reinterpret_cast<Entry>(symbol("entry"));
    }

    uint64_t symbol(const char *name) override { return reinterpret_cast<uint64_t>(dlsym(handle, name)); }
    void dispose() override { dlclose(handle); }

private:
    std::string path;
    void *handle = nullptr;
};

}  // namespace

std::unique_ptr<Linker> make_dlopen(const Input &input) { return std::make_unique<Dlopen>(input); }
