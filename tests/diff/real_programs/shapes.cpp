// Virtual functions, lambdas and exceptions, with templates that words.cpp has too.
#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace {
struct Shape {
  virtual ~Shape() = default;
  virtual double area() const { return 0.5; }
};
struct Square : Shape {
  double area() const override { return 4.25; }
};
} // namespace

void keep(std::function<double(int)>, const void *);

void shapes(std::vector<std::string> &names) {
  std::sort(names.begin(), names.end(), [](auto &a, auto &b) { return a.size() < b.size(); });
  names.push_back("square");
  keep([](int side) { return side < 0 ? throw std::range_error("side") : side * 1.5; }, new Square);
  keep([](int side) { return side * 2.5; }, new Shape);
}
