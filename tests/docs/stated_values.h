// Checks the values that the manual's snippets state in comments. extract.cmake writes the calls.
#pragma once

#include <lamina/lamina.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <iostream>
#include <regex>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace lamina::docs {

/// The numbers that `text` starts with: one, or a list in brackets. Prose may follow after ", " or ": ".
inline std::vector<std::string> leading_numbers(const std::string& text) {
  const std::string number = R"(-?inf|nan|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)";
  const std::regex value_then_prose("(" + number + R"(|\[(?:[\[\], ]|)" + number + R"()*\]|\[\])(?:[,:] .*)?)");
  std::smatch match;
  if (!std::regex_match(text, match, value_then_prose)) throw std::invalid_argument("cannot read \"" + text + '"');
  const std::string value = match[1];
  const std::regex one(number);
  return {std::sregex_token_iterator(value.begin(), value.end(), one), std::sregex_token_iterator()};
}

/// Whether `actual` rounds to `stated` at the last digit that `stated` shows.
inline bool rounds_to(double actual, const std::string& stated) {
  const double expected = std::stod(stated);
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  const size_t end = std::min(stated.find('e'), stated.size());
  const size_t point = stated.find('.');
  const int decimals = point == std::string::npos ? 0 : static_cast<int>(end - point - 1);
  const int exponent = end == stated.size() ? 0 : std::stoi(stated.substr(end + 1));
  return std::abs(actual - expected) <= 0.5 * std::pow(10.0, exponent - decimals);
}

/// `text` with each run of whitespace as one space, and none at its ends.
inline std::string single_spaced(const std::string& text) {
  return std::regex_replace(std::regex_replace(text, std::regex(R"(^\s+|\s+$)"), ""), std::regex(R"(\s+)"), " ");
}

/// Whether `text` is `pattern`, in which "..." stands for anything.
inline bool fits(const std::string& text, const std::string& pattern) {
  const size_t gap = pattern.find("...");
  if (gap == std::string::npos) return text == pattern;
  if (!text.starts_with(pattern.substr(0, gap))) return false;
  for (size_t rest = gap; rest <= text.size(); ++rest) {
    if (fits(text.substr(rest), pattern.substr(gap + 3))) return true;
  }
  return false;
}

/// Runs the snippets, and reports each comment that is untrue. A check's `line` tells it from the others.
class StatedValues {
 public:
  /// Runs one snippet of `page`, which states `count` values.
  void run(const std::string& page, int (*snippet)(), size_t count) {
    page_ = page;
    checked_lines_.clear();
    try {
      if (snippet() != 0) fail("a program returned a failure");
      if (checked_lines_.size() != count) fail("a snippet states a value on a line that never ran");
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }

  void check_shape(int line, const std::string& stated, const Tensor& x) {
    Shape expected;
    for (const std::string& size : leading_numbers(stated)) expected.push_back(std::stoll(size));
    record(line, x.shape() == expected, "Shape " + stated, (std::ostringstream() << x.shape()).str());
  }

  void check_numbers(int line, const std::string& stated, const Tensor& x) {
    const bool holds = std::ranges::equal(detach(x).to_vector<double>(), leading_numbers(stated), rounds_to);
    record(line, holds, "Gives " + stated, to_string(x));
  }

  void check_printed(int line, const std::string& stated, const std::ostringstream& printed) {
    record(line, fits(single_spaced(printed.str()), single_spaced(stated)), "Prints " + stated, printed.str());
  }

  bool failed() const { return failed_; }

 private:
  void record(int line, bool holds, const std::string& comment, const std::string& actual) {
    checked_lines_.insert(line);
    if (!holds) fail("\"// " + comment + "\" is untrue. The code gave " + actual);
  }

  void fail(const std::string& message) {
    std::cerr << page_ << ": " << message << '\n';
    failed_ = true;
  }

  std::string page_;
  std::set<int> checked_lines_;
  bool failed_ = false;
};

}  // namespace lamina::docs
