// Containers, with templates that shapes.cpp has too.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

std::map<std::string, int> words(std::vector<std::string> &all) {
  std::map<std::string, int> counts;
  all.push_back("the");
  std::sort(all.begin(), all.end(), [](auto &a, auto &b) { return a > b; });
  for (auto &word : all)
    counts[word]++;
  return counts;
}
