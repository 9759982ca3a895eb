#include "link/input.h"

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

std::vector<InputFile> Input::read() const {
    std::vector<InputFile> files;
    for (const std::string &path : paths) {
        std::string bytes(std::filesystem::file_size(path), '\0');
        if (!std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size()))
            throw std::runtime_error("cannot read " + path);
        files.push_back({path, std::move(bytes)});
    }
    return files;
}

void Input::verify(Entry entry) const {
    if (!entry) throw std::runtime_error("`entry` was not found");
    long result = entry();
    if (expected && result != *expected)
        throw std::runtime_error("wrong result: " + std::to_string(result) + ", not " + std::to_string(*expected));
}

std::vector<Input> standard_inputs(const std::string &directory) {
    auto object = [&](const std::string &name, long expected) {
        std::string stem = directory + "/" + name;
        return Input{name, {stem + ".o"}, stem + ".so", expected};
    };
    Input archive = object("sqlite", 5050);
    archive.name = "sqlite-archive";
    archive.paths = {directory + "/sqlite.pic.o", directory + "/libsqlite3.a"};
    Input members{"members", {directory + "/members.pic.o", directory + "/members.a"}, "", 1000};
    Input rust{"rust", {directory + "/rust.a"}, "", 42};
    return {object("tiny", 42),      object("stdout", 12),   object("tls", 77),    object("module", 656),
            object("debug", 656),    object("cxx", 1234),    object("zlib", 4096), object("zstd", 4096),
            object("lua", 385),      object("sections", 500), object("templates", 42), object("sqlite", 5050),
            archive, members, rust};
}

Input parse_input(const std::string &argument) {
    Input input;
    size_t equals = argument.rfind('=');
    if (equals != std::string::npos) {
        long expected;
        if (!(std::istringstream(argument.substr(equals + 1)) >> expected))
            throw std::runtime_error(argument + ": expected a number after '='");
        input.expected = expected;
    }
    std::istringstream paths(argument.substr(0, equals));
    for (std::string path; std::getline(paths, path, ',');) {
        if (!std::filesystem::is_regular_file(path)) throw std::runtime_error(path + ": no such measure or file");
        input.paths.push_back(path);
    }
    if (input.paths.empty()) throw std::runtime_error("'" + argument + "' names no file");
    std::filesystem::path object = std::filesystem::absolute(input.paths[0]);
    input.name = object.filename();
    input.prelinked_path = object.replace_extension(".so");
    return input;
}

std::string format_input(const Input &input) {
    std::string text;
    for (const std::string &path : input.paths) text += (text.empty() ? "" : ",") + path;
    return input.expected ? text + "=" + std::to_string(*input.expected) : text;
}
