// LLVM's errors as exceptions.
#pragma once

#include <llvm/Support/Error.h>

#include <stdexcept>

inline void check(llvm::Error error) {
    if (error) throw std::runtime_error(llvm::toString(std::move(error)));
}

template <class Value> Value check(llvm::Expected<Value> result) {
    if (!result) check(result.takeError());
    return std::move(*result);
}
