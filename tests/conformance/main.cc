// Replays files of calls that PyTorch has answered, and reports where lamina differs.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "conformance/case.h"
#include "conformance/corrections.h"
#include "conformance/replay.h"

namespace lamina::conformance {
namespace {

using Path = std::filesystem::path;
using Names = std::set<std::string>;

constexpr const char* kUsage =
    "usage: conformance [--group NAME]... FILE...\n"
    "Replays each FILE of JSON lines. With --group, it leaves out the operations that signatures.txt, beside the\n"
    "file, lists under other groups.\n";

std::vector<std::string> read_lines(const Path& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  if (!file.eof()) throw std::runtime_error("cannot read " + path.string());
  return lines;
}

/// The operations that `signatures` lists under a heading other than `groups`.
Names operations_outside(const Names& groups, const Path& signatures) {
  Names outside;
  Names unseen = groups;
  std::string group;
  for (const std::string& line : read_lines(signatures)) {
    if (line.starts_with("# ")) {
      group = line.substr(2);
      unseen.erase(group);
    } else if (!groups.contains(group)) {
      outside.insert(line.substr(0, line.find('(')));
    }
  }
  if (!unseen.empty()) throw std::runtime_error(signatures.string() + " has no group named " + *unseen.begin());
  return outside;
}

class Tally {
 public:
  void add_file(const Path& path, const Names& groups) {
    try {
      const std::vector<std::string> lines = read_lines(path);
      const Names left_out =
          groups.empty() ? Names() : operations_outside(groups, path.parent_path() / "signatures.txt");
      for (size_t i = 0; i < lines.size(); ++i) {
        if (lines[i].find_first_not_of(" \t\r") == std::string::npos) continue;
        add_line(lines[i], path.string() + ":" + std::to_string(i + 1), left_out);
      }
    } catch (const std::exception& error) {
      record(path.string(), {error.what()});
    }
  }

  /// Prints the totals, and returns the exit status.
  int finish() const {
    if (passed_ + failed_ == 0) std::cout << "There was no case to run.\n";
    std::cout << passed_ << " passed, " << failed_ << " failed\n";
    return passed_ > 0 && failed_ == 0 ? 0 : 1;
  }

 private:
  void add_line(const std::string& line, const std::string& place, const Names& left_out) {
    try {
      const Case expected = corrected(parse_case(line));
      if (!left_out.contains(expected.operation)) record(expected.id, replay(expected));
    } catch (const std::exception& error) {
      record(place, {std::string("malformed case: ") + error.what()});
    }
  }

  void record(const std::string& subject, const std::vector<std::string>& problems) {
    ++(problems.empty() ? passed_ : failed_);
    for (const std::string& problem : problems)
      std::cout << "FAIL " << subject << ": " << problem << '\n' << std::flush;
  }

  int passed_ = 0;
  int failed_ = 0;
};

int run(const std::vector<std::string>& arguments) {
  Names groups;
  std::vector<Path> files;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--help") {
      std::cout << kUsage;
      return 0;
    }
    if (arguments[i] == "--group" && i + 1 < arguments.size()) {
      groups.insert(arguments[++i]);
    } else if (arguments[i].starts_with("--")) {
      std::cerr << kUsage << "conformance: " << arguments[i] << " is unknown, or lacks its value\n";
      return 2;
    } else {
      files.emplace_back(arguments[i]);
    }
  }
  if (files.empty()) {
    std::cerr << kUsage;
    return 2;
  }
  Tally tally;
  for (const Path& file : files) tally.add_file(file, groups);
  return tally.finish();
}

}  // namespace
}  // namespace lamina::conformance

int main(int argc, char** argv) { return lamina::conformance::run({argv + 1, argv + argc}); }
