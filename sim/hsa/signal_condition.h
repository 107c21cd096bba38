// When a wait for an HSA signal is over. Both AMD simulators need to know.
#pragma once

#include "sim/hsa/hsa_api.h"

namespace baton::sim::hsa {

inline bool meets(hsa_signal_value_t value, hsa_signal_condition_t condition,
                  hsa_signal_value_t operand) {
  switch (condition) {
    case HSA_SIGNAL_CONDITION_EQ:
      return value == operand;
    case HSA_SIGNAL_CONDITION_NE:
      return value != operand;
    case HSA_SIGNAL_CONDITION_LT:
      return value < operand;
    default:
      return value >= operand;
  }
}

}  // namespace baton::sim::hsa
