// What gets linked.
#pragma once

#include <optional>
#include <string>
#include <vector>

using Entry = long (*)();

struct InputFile {
    std::string path;
    std::string bytes;

    bool is_archive() const { return bytes.rfind("!<arch>\n", 0) == 0; }
};

struct Input {
    std::string name;
    std::vector<std::string> paths;  // An object, then any further objects and archives.
    std::string prelinked_path;      // May not exist.
    std::optional<long> expected;    // What `entry` returns.

    std::vector<InputFile> read() const;
    // Calls `entry`, and throws if its result is wrong.
    void verify(Entry entry) const;
};

// The inputs that suite.mk builds, whether or not they exist.
std::vector<Input> standard_inputs(const std::string &directory);

// To and from the form OBJECT[,FILE]...[=RESULT].
Input parse_input(const std::string &argument);
std::string format_input(const Input &input);
