// A report as one HTML page that needs no other file.
#pragma once

#include "tools/report/comparison.h"

namespace baton::tools {

// Beyond this the timeline keeps the longest events, and says so. The tables count them all.
inline constexpr std::size_t max_timeline_events = 2'000'000;

// The timeline shows the traces' `longest_events`.
std::string render_page(std::span<const Trace> traces, const Summary& summary,
                        const std::optional<Comparison>& comparison = {});

}  // namespace baton::tools
