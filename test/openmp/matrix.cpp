#include "test/openmp/matrix.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "test/support/expect.h"

namespace baton::test {
namespace {

constexpr int skip_status = 77;

Environment parse_variables(const std::vector<std::string>& assignments) {
  Environment variables;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    variables[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  return variables;
}

bool is_asked_for(const Case& each) {
  const char* words = std::getenv("BATON_TEST_CASES");
  if (words == nullptr || each.arguments.empty()) return true;
  return std::ranges::any_of(split(words, ','), [&](const std::string& word) {
    return contains(each.arguments[0], word);
  });
}

class ProgramRun : public testing::Test {
 public:
  ProgramRun(const Matrix& matrix, Program program, bool has_cases, Environment variables,
             Configuration configuration)
      : matrix_(matrix),
        program_(std::move(program)),
        has_cases_(has_cases),
        variables_(std::move(variables)),
        configuration_(std::move(configuration)) {}

  void TestBody() override {
    const std::string why = program_.missing(configuration_.target);
    if (!why.empty()) GTEST_SKIP() << why;
    const std::vector<Case> all = cases();
    ASSERT_FALSE(all.empty());
    for (const Case& each : all) {
      if (is_left_to_others(&each - all.data(), all.size()) || !is_asked_for(each)) continue;
      const Command command = command_for(each.arguments).with(each.variables);
      if (matrix_.takes_over && matrix_.takes_over(program_, configuration_, each, command))
        continue;
      if (configuration_.ordinary_driver) {
        check(each, run(command));
        continue;
      }
      for (int i = 0; i < seeds_per_case(); ++i) {
        const std::string seed = std::to_string(first_seed(each) + i);
        check(each, run(command.with({{"BATON_SIM_SEED", seed}})));
      }
    }
  }

 private:
  [[nodiscard]] Command command_for(const std::vector<std::string>& arguments) const {
    return matrix_.command(program_, configuration_.plugin, arguments)
        .with(configuration_.settings)
        .with(variables_);
  }

  [[nodiscard]] std::vector<Case> cases() const {
    if (!has_cases_) return {Case{}};
    const Outcome listing = run(command_for({"--list"}));
    EXPECT_EQ(listing.status, 0) << listing;
    std::vector<Case> listed;
    for (const std::string& line : split(listing.out, '\n')) {
      std::vector<std::string> fields = split(line, '|');
      fields.resize(3);
      listed.push_back({{fields[0]}, parse_variables(split(fields[1], ' ')), fields[2]});
    }
    return listed;
  }

  // Sanitizers are slow, so there the three copy modes share out a program's cases.
  [[nodiscard]] bool is_left_to_others(size_t index, size_t count) const {
    if (!is_sanitized() || is_full || configuration_.settings.empty() || count < 3) return false;
    const auto& all = matrix_.configurations;
    const auto place = std::ranges::find(all, configuration_.name, &Configuration::name);
    return (index + (place - all.begin())) % 3 != 0;
  }

  // The same in every run of the tests, and different from case to case.
  [[nodiscard]] size_t first_seed(const Case& each) const {
    std::string key = program_.name + std::to_string(program_.clang) + configuration_.name;
    for (const std::string& argument : each.arguments) key += argument;
    return 1 + std::hash<std::string>{}(key) % 100000;
  }

  void check(const Case& each, const Outcome& outcome) const {
    if (outcome.status == skip_status) {
      std::cout << program_.name << ' ' << each.arguments.at(0) << ", clang " << program_.clang
                << " on " << configuration_.name << ": " << outcome.out;
    } else if (!each.error.empty()) {
      EXPECT_TRUE(each.is_met_by(outcome))
          << "wanted an error with '" << each.error << "' from " << outcome;
    } else if (!outcome.passed()) {
      ADD_FAILURE() << outcome;
    } else if (configuration_.plugin != "host") {
      const auto launches = outcome.counts.find("dispatches");
      EXPECT_TRUE(launches != outcome.counts.end() && launches->second > 0)
          << "the simulated driver counted no launch: " << outcome;
    }
  }

  const Matrix& matrix_;
  Program program_;
  bool has_cases_;
  Environment variables_;
  Configuration configuration_;
};

}  // namespace

void register_program(const Matrix& matrix, const std::string& line) {
  const std::vector<std::string> fields = split(line, ' ');
  const bool has_cases = fields.at(3) == "cases";
  const Environment variables = parse_variables({fields.begin() + 4, fields.end()});
  for (const Configuration& configuration : matrix.configurations) {
    if (fields[2].find(configuration.plugin) == std::string::npos) continue;
    for (const std::string& version : split(fields[1], ',')) {
      const Program program{fields[0], std::stoi(version), configuration.folder};
      if (!matrix.includes(program.clang, configuration)) continue;
      const std::string name = "clang" + version + '_' + configuration.name;
      testing::RegisterTest(program.name.c_str(), name.c_str(), nullptr, nullptr, __FILE__,
                            __LINE__, [=, &matrix]() -> testing::Test* {
                              return new ProgramRun(matrix, program, has_cases, variables,
                                                    configuration);
                            });
    }
  }
}

bool Case::is_met_by(const Outcome& outcome) const {
  if (error.empty()) return outcome.passed();
  return outcome.status != 0 && !outcome.timed_out && outcome.err.find(error) != std::string::npos;
}

bool is_built_for(int clang, const Configuration& configuration) {
  return configuration.plugin == "host" || clang == 16 || clang == 19 ||
         Program{"", clang}.missing(configuration.target).empty();
}

int seeds_per_case() {
  const char* setting = std::getenv("BATON_TEST_SEEDS");
  return setting == nullptr ? 1 : std::max(1, std::atoi(setting));
}

void register_matrix(const Matrix& matrix, const std::vector<std::string>& only) {
  const std::string manifest = build_dir() + "/offload/programs.txt";
  const std::vector<std::string> programs = split(read_file(manifest), '\n');
  if (programs.empty()) throw std::runtime_error(manifest + " lists no program");
  for (const std::string& line : programs) {
    if (only.empty() || std::ranges::count(only, split(line, ' ')[0]) > 0)
      register_program(matrix, line);
  }
}

}  // namespace baton::test
