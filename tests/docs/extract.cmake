# Writes OUTPUT, a program that runs every cpp block of PAGES. A block is the body of a function, unless it has a main.
#
# The program checks the values that comments state, in these forms, each of which is one line:
#
#   const Tensor name = ...;  // Shape [4, 500]
#   const Tensor name = ...;  // Gives [[8, 4], [4, 2]]
#   std::cout << ...;  // Prints TEXT
#
# Numbers are compared to the digits shown, and prose may follow them after ", " or ": ". In TEXT, a run of whitespace
# counts as one space, and "..." stands for anything. Any other comment that starts with one of these words is an error.
cmake_minimum_required(VERSION 3.22)

# Turns each comment of `code` that states a value into a check, and sets `checks` to their number.
function(add_checks page)
  set(claim "// *(Shape|Gives|Prints)[^A-Za-z_]")
  string(REGEX MATCHALL "// *(Shape|Gives|Prints) " claims "${code}")
  list(LENGTH claims checks)

  set(definition "\n( *(const )?Tensor ([A-Za-z0-9_]+) = [^\n]*;) +// ")
  set(text "([^\n]*)")
  string(REGEX REPLACE "${definition}Shape ${text}" "\n\\1 stated_values.check_shape(__LINE__, R\"~(\\4)~\", \\3);"
         code "\n${code}")
  string(REGEX REPLACE "${definition}Gives ${text}" "\n\\1 stated_values.check_numbers(__LINE__, R\"~(\\4)~\", \\3);"
         code "${code}")
  string(REGEX REPLACE "\n *std::cout (<< [^\n]*); +// Prints ${text}"
         "\n{ std::ostringstream out_; out_ \\1; stated_values.check_printed(__LINE__, R\"~(\\2)~\", out_); }"
         code "${code}")
  if(code MATCHES "[^\n]*${claim}[^\n]*")
    message(FATAL_ERROR "${page}: cannot check the comment on this line:\n ${CMAKE_MATCH_0}")
  endif()
  set(code "${code}" PARENT_SCOPE)
  set(checks ${checks} PARENT_SCOPE)
endfunction()

set(program "#include \"${CMAKE_CURRENT_LIST_DIR}/stated_values.h\"\n#include <map>\n")
string(APPEND program "using namespace lamina;\nlamina::docs::StatedValues stated_values;\n")
set(calls "")
set(count 0)
foreach(page IN LISTS PAGES)
  file(READ "${page}" text)
  while(text MATCHES "```cpp\n([^`]*)(`+)(.*)")
    set(code "${CMAKE_MATCH_1}")
    set(text "${CMAKE_MATCH_3}")
    if(NOT CMAKE_MATCH_2 STREQUAL "```")
      message(FATAL_ERROR "${page}: a cpp block cannot hold a backtick, as it does after:\n${code}")
    endif()
    math(EXPR count "${count} + 1")
    string(REGEX MATCHALL "#include <[^>]*>\n" includes "${code}")
    string(APPEND program ${includes})
    string(REGEX REPLACE "#include <[^>]*>" "" code "${code}")
    add_checks("${page}")
    if(NOT code MATCHES "int main")
      set(code "int main() {${code}return 0;\n}\n")
    endif()
    string(APPEND program "// ${page}\nnamespace block${count} {\n${code}}\n")
    string(APPEND calls "  stated_values.run(\"${page}\", block${count}::main, ${checks});\n")
  endwhile()
endforeach()
file(WRITE "${OUTPUT}" "${program}int main() {\n${calls}  return stated_values.failed() ? 1 : 0;\n}\n")
