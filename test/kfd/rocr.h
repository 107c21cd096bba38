// The releases of AMD's runtime that the tests run on, over the simulated kernel driver.
#pragma once

#include "test/support/offload.h"

namespace baton::test {

struct Rocr {
  std::string release;  // "5.2" is Debian's, which the loader finds by itself.

  // The release as part of a test's name.
  [[nodiscard]] std::string name() const;

  // Why a test that needs this release is skipped; empty if it is here.
  [[nodiscard]] std::string missing() const;

  // The command with this release first on its search path.
  [[nodiscard]] Command found_by(Command command) const;

  // The command with this release and the simulated kernel driver, and without simulated libraries.
  [[nodiscard]] Command under(const Command& command) const;
};

// Those in BATON_TEST_ROCR, separated by spaces, or else 5.2 and 6.3.
std::vector<Rocr> tested_releases();

}  // namespace baton::test
