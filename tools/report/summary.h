// Traces added up by source line and by device. Every string here is printable, except in `Site`s,
// which point into the traces.
#pragma once

#include "tools/report/trace.h"

namespace baton::tools {

struct Summary {
  struct Site {
    const Trace::Site* site;
    std::string_view vendor;  // Of its device; empty if the trace does not say.
  };

  struct Kernel {
    Totals totals;
    LaunchShapes shapes;
  };

  struct Row {
    Place place;
    std::string where;  // "qmc.cpp:120", or as near as the trace comes.
    Totals totals;
    std::uint64_t devices = 0;  // On which it ran, counted for each process.
    std::vector<Site> sites;
    std::map<KernelFacts, Kernel> kernels;  // A template has several.

    std::string title() const;  // "qmc.cpp:120 (target)".
  };

  struct Process {
    std::string name;  // "rank 3" or "process 4711".
    std::string description;
    std::int64_t start = 0;  // Nanoseconds after the first process.
    std::vector<std::uint32_t> row_of_site;
  };

  struct Device {
    std::string name;  // "device 0", after its process if there are several.
    std::string model;
    const Trace::Device* times;
  };

  // The gaps after one line, on one device.
  struct Gaps {
    Trace::Gaps gaps;      // Its start counts from the first process's.
    std::uint32_t device;  // Indices.
    std::uint32_t row_before;
    std::uint32_t row_after_longest;
  };

  struct Advice {
    std::uint32_t row;
    std::string sentence;
    std::uint64_t saving;  // An estimate, in nanoseconds.
  };

  std::string headline;
  Totals totals;
  bool is_simulated = false;       // Some device is.
  bool is_cut_short = false;       // Some trace is.
  std::vector<Row> rows;           // Longest first.
  std::vector<Process> processes;  // In step with the traces.
  std::vector<Device> devices;     // Those that have device events.
  std::vector<Gaps> gaps;          // The few worst, worst first.
  std::vector<Advice> advice;      // Largest saving first.
  std::vector<std::string> notes;

  bool has_device_times() const { return !devices.empty(); }
};

Summary summarize(std::span<const Trace> traces);

}  // namespace baton::tools
