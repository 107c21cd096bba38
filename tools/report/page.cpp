#include "tools/report/page.h"

#include <algorithm>
#include <map>

#include "page_assets.h"
#include "tools/report/wording.h"

namespace baton::tools {
namespace {

std::string escaped(std::string_view text) {
  std::string html;
  for (const char character : text) {
    if (std::string_view("&<>\"'").find(character) == std::string_view::npos) {
      html += character;
    } else {
      html += fmt::format("&#{};", static_cast<int>(character));
    }
  }
  return html;
}

// What advice has between backquotes becomes code.
std::string with_code(std::string_view sentence) {
  std::string html;
  bool is_code = false;
  for (const char character : escaped(sentence)) {
    if (character != '`') {
      html += character;
    } else {
      html += std::exchange(is_code, !is_code) ? "</code>" : "<code>";
    }
  }
  return is_code ? html + "</code>" : html;
}

std::string note_element(std::string_view note) {
  return fmt::format("<p class=\"note\">{}</p>\n", escaped(note));
}

// `attributes` gives those of the row with an index.
std::string table_element(std::string_view id, const Table& table,
                          const std::function<std::string(std::size_t)>& attributes = nullptr) {
  if (table.rows.empty()) return "";
  std::string html =
      fmt::format(R"(<h2>{}</h2><div class="wide"><table id="{}"><thead><tr>)", table.heading, id);
  for (std::size_t i = 0; i < table.titles.size(); ++i)
    html += fmt::format("<th{}><button>{}</button></th>",
                        i < table.number_columns ? "" : R"( class="words")", table.titles[i]);
  html += "</tr></thead><tbody>\n";
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    html += fmt::format("<tr{}>", attributes ? R"( tabindex="0" )" + attributes(row) : "");
    for (std::size_t i = 0; i < table.titles.size(); ++i) {
      const auto& [text, value] = table.rows[row][i];
      html += i < table.number_columns
                  ? fmt::format(R"(<td data-value="{}">{}</td>)", value, escaped(text))
                  : fmt::format(R"(<td class="words">{}</td>)", escaped(text));
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string advice_element(const Summary& summary) {
  if (summary.advice.empty()) return "";
  std::string html = "<h2>Advice</h2><ol id=\"advice\">";
  for (const Summary::Advice& advice : summary.advice)
    html += fmt::format("<li><strong>{}</strong> {}</li>\n", escaped(introduce(advice, summary)),
                        with_code(advice.sentence));
  return html + "</ol>\n";
}

std::string table_elements(const Summary& summary) {
  const auto whole_place = [&](std::size_t row) {
    const Place& place = summary.rows[row].place;
    return fmt::format(R"(title="{} {}")", escaped(place.file), escaped(place.function));
  };
  const auto longest_gap = [&](std::size_t index) {
    const Trace::Gaps& gaps = summary.gaps[index].gaps;
    return fmt::format(R"(data-start="{}" data-span="{}")", gaps.start_of_longest, gaps.longest);
  };
  return table_element("lines", table_of_lines(summary, LineColumns::all), whole_place) +
         advice_element(summary) + table_element("devices", table_of_devices(summary)) +
         table_element("gaps", table_of_gaps(summary), longest_gap) +
         table_element("kernels", table_of_kernels(summary));
}

std::string lane_label(const Trace& trace, const Trace::Lane& lane, std::size_t ordinal) {
  using enum Trace::Lane::Kind;
  if (lane.kind == thread) return fmt::format("thread {}", lane.number);
  if (lane.kind == background) return fmt::format("nowait {} (host time)", ordinal);
  return fmt::format("device {} {} {}{}", lane.device, lane.kind == queue ? "queue" : "chain queue",
                     lane.number, trace.devices.at(lane.device).is_simulated ? " (simulated)" : "");
}

// Only numbers go into a script: for each lane an array, with three for each event. They are the
// step from the start before, the duration, and the table's row times four plus the phase.
std::string timeline_elements(std::span<const Trace> traces, const Summary& summary) {
  std::string labels;
  std::string html = R"(<script id="events" type="application/json">[)";
  std::uint64_t shown = 0, all = 0;
  for (std::size_t i = 0; i < traces.size(); ++i) {
    const Trace& trace = traces[i];
    const Summary::Process& process = summary.processes[i];
    shown += trace.longest_events.size();
    all += trace.event_count;
    std::map<Trace::Lane, std::vector<const Trace::Event*>> lanes;
    for (const Trace::Event& event : trace.longest_events)
      lanes[trace.lanes[event.lane]].push_back(&event);

    std::size_t background_lanes = 0;
    for (auto& [lane, events] : lanes) {
      background_lanes += lane.kind == Trace::Lane::Kind::background;
      html += labels.empty() ? "[" : ",\n[";
      labels += fmt::format("<li>{}{}</li>", traces.size() > 1 ? process.name + ": " : "",
                            lane_label(trace, lane, background_lanes));
      std::ranges::sort(events, {}, &Trace::Event::start);
      std::int64_t previous = -process.start;
      for (const Trace::Event* event : events)
        fmt::format_to(std::back_inserter(html), "{},{},{},",
                       event->start - std::exchange(previous, event->start), event->duration,
                       process.row_of_site[event->site] * 4 + static_cast<unsigned>(event->phase));
      html.back() = ']';
    }
  }
  html += fmt::format("]</script>\n<ol id=\"lanes\" hidden>{}</ol>\n", labels);
  if (shown < all)
    html += note_element(
        fmt::format("This shows the longest {} of {} events, so lanes look emptier than they were.",
                    format_count(shown), format_count(all)));
  return html;
}

constexpr std::string_view layout = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Baton report: {headline}</title>
<style>{style}</style>
<h1>{headline}</h1>
{introduction}
<h2>Timeline</h2>
<p id="controls">
  <button id="zoom-in">Zoom in</button> <button id="zoom-out">Zoom out</button>
  <button id="whole">Whole run</button> <output id="status">The timeline needs JavaScript.</output>
  <span id="legend"{legend}><span>upload</span> <span>kernel</span> <span>download</span></span>
  <span class="hint">Ctrl+wheel or double-click zooms, dragging pans. Click a line or a bar to pick
  it out, or a gap to see it.</span>
</p>
<div id="timeline"><canvas tabindex="0" aria-label="Timeline"></canvas><div id="spacer"></div></div>
<div id="tooltip" hidden></div>
{timeline}
{tables}
<script>{script}</script>
</html>
)";

}  // namespace

std::string render_page(std::span<const Trace> traces, const Summary& summary,
                        const std::optional<Comparison>& comparison) {
  std::string introduction = "<ul id=\"processes\">";
  for (const Summary::Process& process : summary.processes)
    introduction += fmt::format("<li>{}: {}</li>", process.name, escaped(process.description));
  introduction += "</ul>";
  if (summary.is_simulated) introduction += note_element(simulation_warning);
  for (const std::string& note : summary.notes) introduction += note_element(note);
  if (comparison) {
    introduction += table_element("changes", comparison->lines);
    for (const auto* notes : {&comparison->overview, &comparison->notes})
      for (const std::string& note : *notes) introduction += note_element(note);
  }
  return fmt::format(layout, fmt::arg("headline", escaped(summary.headline)),
                     fmt::arg("style", page_style), fmt::arg("introduction", introduction),
                     fmt::arg("legend", summary.has_device_times() ? "" : " hidden"),
                     fmt::arg("timeline", timeline_elements(traces, summary)),
                     fmt::arg("tables", table_elements(summary)), fmt::arg("script", page_script));
}

}  // namespace baton::tools
