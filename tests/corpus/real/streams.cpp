#include <future>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>

extern "C" long entry() {
    std::map<std::string, double> values;
    std::istringstream text("pi 3.14159 e 2.71828");
    for (std::string name; text >> name;) text >> values[name];
    for (auto &[name, value] : values) std::cout << std::setw(4) << name << ' ' << std::setprecision(3) << value << '\n';
    try {
        return std::async(std::launch::async, [&] { return values.at("tau"); }).get();
    } catch (const std::out_of_range &error) {
        std::cout << error.what() << std::endl;
        return 42;
    }
}
