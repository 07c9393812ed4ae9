// Prints a random number, then one from a forked child, then another. With an argument it seeds the generator first.
#include <lamina/lamina.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

namespace {

void print_draw() { std::cout << lamina::randint(0, int64_t{1} << 62, {}).item<int64_t>() << ';' << std::flush; }

}  // namespace

int main(int argc, char** /*argv*/) {
  if (argc > 1) lamina::manual_seed(1);
  print_draw();
  const bool is_child = fork() == 0;
  if (!is_child) wait(nullptr);
  print_draw();
  return 0;
}
