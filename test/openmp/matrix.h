// Registers a test for each program of test/programs, compiler and configuration. It is named
// program.clang<N>_<configuration>, and runs each of the program's cases.
#pragma once

#include "test/support/offload.h"

namespace baton::test {

struct Configuration {
  std::string name;
  std::string plugin;
  std::string target;
  Environment settings;
  bool ordinary_driver = true;  // Seed 0 rather than a different seed for each case.
  std::string folder;           // Of the build of the programs that it runs, if not the usual one.
};

struct Case {
  std::vector<std::string> arguments;
  Environment variables;
  std::string error;  // Not empty if the runtime must end the program with this text.

  [[nodiscard]] bool is_met_by(const Outcome& outcome) const;
};

struct Matrix {
  std::vector<Configuration> configurations;
  bool (*includes)(int clang, const Configuration& configuration);
  Command (*command)(const Program& program, const std::string& plugin,
                     const std::vector<std::string>& arguments);

  // May deal with a case itself, in place of the usual run, and returns whether it has.
  bool (*takes_over)(const Program& program, const Configuration& configuration, const Case& each,
                     const Command& command) = nullptr;
};

// Clang 16 and 19 come with a GPU device runtime. Others count once they have been given one.
bool is_built_for(int clang, const Configuration& configuration);

// For the programs that are named, or else for all. The matrix must outlive the tests.
void register_matrix(const Matrix& matrix, const std::vector<std::string>& only = {});

// The same for one program, which a line "name compilers plugins cases|whole variables..."
// describes.
void register_program(const Matrix& matrix, const std::string& line);

// BATON_TEST_SEEDS, or 1.
int seeds_per_case();

}  // namespace baton::test
