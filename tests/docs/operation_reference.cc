// Makes docs/reference/operations.md from the schemas and from the headers that declare their functions. It checks that
// the page in the checkout is that one, or with --write replaces it.
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <lamina/tensor/schema/schema.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace {

namespace fs = std::filesystem;
namespace schema = lamina::schema;
using Lines = std::vector<std::string>;

constexpr const char* kIntroduction = R"(# Operation reference

<!-- Generated from the schemas and the headers by `./dev build write_operation_reference`. -->

Each entry has the C++ declarations, in namespace `lamina`, and the parameters for a [call by name](schemas.md), where
`...` is the C++ default. [Tensors](../guide/tensors.md#arguments) explains `Operand`, `Scalar`, `Shape`, `Dims`, `OneOf` and
options structs, and covers the [operators](../guide/tensors.md#arithmetic), `x[...]` (by name, `index`) and `x.to(dtype)` (`to`).
What takes a function is with its subject: see [transforms](../guide/transforms.md), [control flow](../guide/control_flow.md) and
[`linalg::matrix_function`](../guide/linalg.md).
)";

/// Operations that C++ spells as members of `Tensor`, which the introduction names.
bool is_member(const std::string& name) { return name == "index" || name == "to"; }

std::string schema_name(const std::string& function) {
  return function == "stddev" ? "std" : absl::StrReplaceAll(function, {{"::", "."}});
}

std::string read(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// What lies between two blank lines of a header.
struct Paragraph {
  Lines comment;  ///< Its `///` lines.
  Lines remark;   ///< Its `//` lines, which are for users only if they stand apart from any code.
  Lines code;
  Lines functions;
};

/// Adds a line of a declaration, unless it is only there for lamina's own use.
void add_code(Paragraph& paragraph, const std::string& line, const std::string& scope) {
  if (line.starts_with("  LAMINA_")) return;
  paragraph.code.push_back(line);
  const size_t bracket = line.find('(');
  if (line.starts_with(' ') || bracket == std::string::npos) return;
  const size_t start = line.rfind(' ', bracket) + 1;
  const std::string name = scope + line.substr(start, bracket - start);
  if (std::ranges::count(paragraph.functions, name) == 0) paragraph.functions.push_back(name);
}

/// The public part of a header, as clang-format lays it out. Templates, deleted overloads and classes' bodies are left
/// out.
std::vector<Paragraph> public_paragraphs(const fs::path& header) {
  std::vector<Paragraph> paragraphs(1);
  std::istringstream in(read(header));
  std::string line;
  std::string scope;
  const auto skip_until = [&](const auto& is_last) {
    while (!is_last() && std::getline(in, line)) continue;
  };
  while (std::getline(in, line)) {
    Paragraph& current = paragraphs.back();
    if (line.empty()) {
      paragraphs.emplace_back();
    } else if (line.starts_with("/// ")) {
      current.comment.push_back(line.substr(4));
    } else if (line.starts_with("// ")) {
      current.remark.push_back(line.substr(3));
    } else if (line.ends_with("internal {")) {
      skip_until([&] { return line == "}" || line.starts_with("}  // namespace"); });
    } else if (line.starts_with("namespace") || line.starts_with("}  // namespace")) {
      scope = "";
      for (const std::string inner : {"linalg", "fft", "special"})
        scope += line.ends_with(inner + " {") ? inner + "::" : "";
    } else if (line.starts_with("class")) {
      current.code.push_back(absl::StrReplaceAll(line, {{" {", ";"}}));
      skip_until([&] { return line.starts_with('}'); });
    } else if (line.starts_with("template") || line.ends_with("= delete;")) {
      skip_until([&] { return line == "}" || line.ends_with("= delete;"); });
    } else if (!line.starts_with('#') && !line.starts_with("//")) {
      add_code(current, line, scope);
    }
  }
  return paragraphs;
}

/// Such as "`sum(input, dim=None, keepdim=...)`".
std::string call_by_name(const schema::Schema& overload) {
  Lines parts;
  bool keywords_began = false;
  for (const schema::Parameter& parameter : overload.parameters()) {
    if (parameter.keyword_only && !std::exchange(keywords_began, true)) parts.emplace_back("*");
    parts.push_back(parameter.name);
    if (parameter.required) continue;
    absl::StrAppend(&parts.back(), "=", parameter.default_value ? to_string(*parameter.default_value) : "...");
  }
  return absl::StrCat("`", overload.name(), "(", absl::StrJoin(parts, ", "), ")`");
}

std::string listed(const Lines& names) { return absl::StrCat("`", absl::StrJoin(names, "`, `"), "`"); }

class Reference {
 public:
  Reference() : operations_(schema::operations()), unlisted_(operations_.begin(), operations_.end()) {
    std::erase_if(unlisted_, is_member);
  }

  /// Adds a section for each header of tensor/`folder` that lamina.h includes.
  void add_chapter(const fs::path& root, const std::string& folder, const std::string& title) {
    absl::StrAppend(&index_, "\n| ", title, " | Functions |\n| --- | --- |\n");
    absl::StrAppend(&body_, "\n## ", title, "\n");
    for (const std::string& part : Lines(absl::StrSplit(read(root / "transforms/lamina.h"), absl::ByAnyChar("<>")))) {
      const fs::path header = fs::path(part).lexically_relative("lamina");
      if (header.parent_path() == fs::path("tensor") / folder) add_section(root / header);
    }
  }

  std::string text() const {
    if (!unlisted_.empty()) {
      throw std::runtime_error("no public header declares a function for " + absl::StrJoin(unlisted_, ", "));
    }
    return kIntroduction + index_ + body_;
  }

 private:
  void add_section(const fs::path& header) {
    const size_t unlisted_before = unlisted_.size();
    std::string entries;
    Lines types;
    Lines functions;
    for (const Paragraph& paragraph : public_paragraphs(header)) {
      if (!paragraph.functions.empty()) {
        entries += entry(paragraph, std::exchange(types, {}));
        std::ranges::copy_if(paragraph.functions, std::back_inserter(functions),
                             [&](const std::string& name) { return std::ranges::count(functions, name) == 0; });
      } else if (!paragraph.code.empty()) {  // A type goes with the function that follows it.
        for (const std::string& line : paragraph.comment) types.push_back("/// " + line);
        std::ranges::copy(paragraph.code, std::back_inserter(types));
      } else if (!paragraph.remark.empty()) {
        absl::StrAppend(&entries, "\n", absl::StrJoin(paragraph.remark, "\n"), "\n");
      }
    }
    if (unlisted_.size() == unlisted_before) return;

    const std::string stem = header.stem();
    std::string title = absl::StrReplaceAll(stem, {{"_", " "}});
    title[0] = absl::ascii_toupper(title[0]);
    absl::StrAppend(&index_, "| [", title, "](#", absl::StrReplaceAll(stem, {{"_", "-"}}), ") | ", listed(functions),
                    " |\n");
    absl::StrAppend(&body_, "\n### ", title, "\n", entries);
  }

  std::string entry(const Paragraph& paragraph, Lines code) {
    std::string text = absl::StrCat("\n#### ", listed(paragraph.functions), "\n");
    if (!paragraph.comment.empty()) absl::StrAppend(&text, "\n", absl::StrJoin(paragraph.comment, "\n"), "\n");
    // The tests compile blocks that are marked cpp, and these are only declarations.
    std::ranges::copy(paragraph.code, std::back_inserter(code));
    absl::StrAppend(&text, "\n```c++\n", absl::StrJoin(code, "\n"), "\n```\n");

    Lines calls;
    for (const std::string& function : paragraph.functions) {
      const std::string name = schema_name(function);
      if (!std::ranges::binary_search(operations_, name)) continue;
      unlisted_.erase(name);
      std::ranges::transform(schema::lookup(name), std::back_inserter(calls), call_by_name);
    }
    calls.erase(std::ranges::unique(calls).begin(), calls.end());
    return calls.empty() ? text : absl::StrCat(text, "\nBy name: ", absl::StrJoin(calls, ", "), "\n");
  }

  Lines operations_;
  std::set<std::string> unlisted_;
  std::string index_;
  std::string body_;
};

}  // namespace

int main(int argc, char** argv) try {
  const Lines arguments(argv + 1, argv + argc);
  const bool write = arguments.size() == 2 && arguments[1] == "--write";
  if (arguments.size() != 1 && !write) throw std::invalid_argument("usage: operation_reference CHECKOUT [--write]");
  const fs::path root = arguments[0];

  Reference reference;
  reference.add_chapter(root, "ops", "Tensor operations");
  reference.add_chapter(root, "nn", "Layers and losses");
  reference.add_chapter(root, "linalg", "Linear algebra");
  reference.add_chapter(root, "fft", "Fourier transforms");
  const std::string text = reference.text();

  const fs::path page = root / "docs/reference/operations.md";
  if (write) std::ofstream(page) << text;
  if (read(page) == text) return 0;
  throw std::runtime_error(write ? "cannot write " + page.string()
                                 : "docs/reference/operations.md is stale. Run ./dev build write_operation_reference");
} catch (const std::exception& error) {
  std::cerr << "operation_reference: " << error.what() << '\n';
  return 1;
}
