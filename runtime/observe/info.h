// The lines that LIBOMPTARGET_INFO asks for. Each function prints only what its bits select.
#pragma once

#include <span>

#include "common/image/kernel_plan.h"
#include "runtime/observe/hooks.h"
#include "runtime/observe/operation.h"

namespace baton::observe::info {

// The setting's, until the program sets others.
std::uint32_t bits();
void set_bits(std::uint32_t bits);

void print_arguments(const TargetDevice& device, const ConstructCall& call);

// What a construct that has just mapped found on the device, and what it added.
void print_mappings(Construct& construct);

// Copies are named after the items that they lie in. Only a batch with a launch needs the last two.
void print_batch(std::span<const Operation> batch, std::span<const MapItem> items = {},
                 const KernelPlan* kernel = nullptr, const Launch* launch = nullptr);

void print_removal(const TargetDevice& device, const Entry& entry);
void print_table(TargetDevice& device, const abi::SourceLocation* location);

}  // namespace baton::observe::info
