// Flat images.
#pragma once

#include <memory>

#include "work.h"

template <class Use> Work with_image(Use use) {
    return {[use, file = read("module.o")] {
        JitcoreImage *image = check(jitcore_image_new(file.data(), file.size(), nullptr, &error));
        uint64_t result = use(image);
        jitcore_image_dispose(image);
        return result;
    }};
}

inline uint64_t apply(JitcoreImage *image) {
    size_t len;
    check(jitcore_image_applied_size_bound(image, &len, &error));
    std::unique_ptr<char[]> buffer(new char[len]);
    auto resolve = [](void *, const char *, uint64_t *address) { return *address = 0x8000, true; };
    check(jitcore_image_apply(image, 0x10000, resolve, nullptr, buffer.get(), len, &len, &error));
    return len;
}

inline uint64_t sum_sites(JitcoreImage *image) {
    JitcoreImageView view;
    check(jitcore_image_view(image, &view, &error));
    uint64_t sum = 0;
    for (size_t i = 0; i < view.relocation_count; i++) sum += view.relocations[i].site;
    return sum;
}
