#include "link/peers/jitcore.h"

#include "link/contender.h"

namespace {

class Jitcore : public Linker {
public:
    explicit Jitcore(const Input &input) : inputs(input) {}

    void start() override { engine = new_engine(); }

    Entry link() override {
        library = inputs.link(engine, "library");
        return library.entry;
    }

    uint64_t symbol(const char *name) override { return jitcore_library_symbol(library.handle, name); }
    void dispose() override { library.dispose(); }

private:
    JitcoreInputs inputs;
    JitcoreEngine *engine = nullptr;
    LinkedLibrary library{};
};

}  // namespace

std::unique_ptr<Linker> make_jitcore(const Input &input) { return std::make_unique<Jitcore>(input); }
