#include "common/command.hpp"

int main(int argc, char** argv) { return run_command(toolkit::app::this_command(), argc, argv); }
