// What is measured of a namespace, and of a JITDylib.
#pragma once

#include <memory>
#include <string>

using Entry = long (*)();

class Contender {
public:
    virtual ~Contender() = default;
    // Each makes a group of its own.
    virtual void add_object(const std::string &bytes) = 0;
    virtual void add_ir(const std::string &text) = 0;
    virtual Entry look_up(const char *name) = 0;
    virtual void remove_newest() = 0;
};

std::unique_ptr<Contender> make_orc();
