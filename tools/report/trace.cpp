#include "tools/report/trace.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace baton::tools {
namespace {

using Json = nlohmann::json;
using namespace std::string_view_literals;

constexpr std::int64_t newest_version = 1;
constexpr std::size_t max_depth = 64;
constexpr std::int64_t max_count = std::int64_t{1} << 53;
constexpr double max_microseconds = 1e15;  // Thirty years, so that sums of two fit in nanoseconds.

// One JSON value, without the contents of an object or array.
struct Value {
  std::optional<double> number;
  std::optional<bool> truth;
  std::string* text = nullptr;
};

// An element of traceEvents. Its members may come in any order, if a tool has rewritten the file.
struct Record {
  std::string phase;
  bool defines_site = false;
  std::optional<std::int64_t> start, duration, site_id;
  std::int32_t lane = 0;
  std::int32_t left_by_thread = 0;
  std::int32_t queue = -1;
  Trace::Site site;
  std::string bad_member;
};

// Reads events one by one, so that a trace costs little more memory than its text.
class Reader final : public Json::json_sax_t {
 public:
  Result<Trace> read(std::string_view text) {
    Json::sax_parse(text, this);
    if (is_baton_trace_ && version_ > newest_version)
      return fail("has format version {}, and this baton reads up to {}: use a newer one", version_,
                  newest_version);
    trace_.is_cut_short = error_position_ > text.size();
    if (error_position_ > 0 && !trace_.is_cut_short) return syntax_error(text);
    if (trace_.is_cut_short && !has_header_)
      return fail("is cut short before the end of its header, or is not a Baton trace");
    if (!is_baton_trace_)
      return fail(
          "is JSON, but not a Baton trace: run the program on Baton, with "
          "LIBOMPTARGET_PROFILE set");
    if (version_ < 1) note_damage("it has no format version");
    if (!has_events_ && !trace_.is_cut_short) note_damage("it has no traceEvents");
    for (const auto& [id, index] : site_indices_)
      if (trace_.sites[index].place.kind.empty())
        note_damage(fmt::format("its events refer to site {}, which it does not define", id));
    if (!damage_.empty()) return fail("is damaged: {}", damage_);
    return std::move(trace_);
  }

  bool null() override { return take({}); }
  bool boolean(bool truth) override { return take({.truth = truth}); }
  bool number_integer(std::int64_t number) override { return take({static_cast<double>(number)}); }
  bool number_unsigned(std::uint64_t number) override {
    return take({static_cast<double>(number)});
  }
  bool number_float(double number, const std::string&) override { return take({number}); }
  bool string(std::string& text) override { return take({.text = &text}); }
  bool binary(Json::binary_t&) override { return take({}); }

  bool key(std::string& text) override {
    key_.swap(text);
    return true;
  }

  bool start_object(std::size_t) override {
    if (stack_.empty()) return enter(In::root);
    if (is_at(In::root, "otherData")) return enter(In::header);
    if (is_at(In::record, "args")) return enter(In::arguments);
    if (stack_.back() == In::records) {
      record_ = {};
      return enter(In::record);
    }
    if (stack_.back() == In::items) {
      record_.site.items.emplace_back();
      return enter(In::item);
    }
    return take({}) && enter(In::other);
  }

  bool start_array(std::size_t) override {
    if (stack_.empty()) return false;
    if (is_at(In::arguments, "items")) return enter(In::items);
    if (!is_at(In::root, "traceEvents")) return take({}) && enter(In::other);
    has_events_ = true;
    return enter(In::records);
  }

  bool end_object() override {
    if (stack_.back() == In::record) finish_record();
    if (stack_.back() == In::header) has_header_ = true;
    stack_.pop_back();
    return !has_header_ || (is_baton_trace_ && version_ <= newest_version && damage_.empty());
  }

  bool end_array() override {
    stack_.pop_back();
    return true;
  }

  bool parse_error(std::size_t position, const std::string&, const Json::exception&) override {
    error_position_ = std::max<std::size_t>(position, 1);
    return false;
  }

 private:
  enum class In : std::uint8_t { root, header, records, record, arguments, items, item, other };

  Failure syntax_error(std::string_view text) const {
    const auto line = std::ranges::count(text.substr(0, error_position_ - 1), '\n') + 1;
    return fail("{}: its JSON is not valid at line {} (byte {})",
                is_baton_trace_ ? "is damaged" : "is not a Baton trace", line, error_position_);
  }

  bool is_at(In place, std::string_view key) const { return stack_.back() == place && key_ == key; }

  bool enter(In place) {
    stack_.push_back(place);
    if (stack_.size() <= max_depth) return true;
    note_damage(fmt::format("it nests more than {} levels deep", max_depth));
    return false;
  }

  void note_damage(const std::string& what) {
    if (damage_.empty()) damage_ = what;
  }

  bool take(const Value& value) {
    if (stack_.empty()) return false;
    if (stack_.back() == In::header) take_header(value);
    if (stack_.back() == In::record) take_record(value);
    if (stack_.back() == In::arguments) take_argument(value);
    if (stack_.back() == In::item) take_item(value, record_.site.items.back());
    if (stack_.back() == In::records)
      note_damage(fmt::format("event {} is not an object", ++record_count_));
    return true;
  }

  void take_header(const Value& value) {
    const std::string_view key = key_;
    if (key == "format") is_baton_trace_ = value.text && *value.text == "baton-trace";
    if (key == "version") version_ = integer(value);
    if (key == "program") trace_.program = text(value);
    if (key == "host") trace_.host = text(value);
    if (key == "pid") trace_.process = integer(value);
    if (key == "rank") trace_.rank = integer(value);
    if (key == "start_unix_us") trace_.start_unix_us = integer(value);
  }

  void take_record(const Value& value) {
    const std::string_view key = key_;
    if (key == "ph") record_.phase = text(value);
    if (key == "name") record_.defines_site = value.text && *value.text == "baton_site"sv;
    if (key == "ts") record_.start = nanoseconds(value);
    if (key == "dur") record_.duration = nanoseconds(value);
    if (key == "tid") record_.lane = small_integer(value);
  }

  void take_argument(const Value& value) {
    const std::string_view key = key_;
    Trace::Site& site = record_.site;
    if (key == "site" || key == "id") record_.site_id = integer(value);
    if (key == "device") site.device = small_integer(value, -1);
    if (key == "queue") record_.queue = small_integer(value);
    if (key == "thread") record_.left_by_thread = small_integer(value);
    if (key == "waits") site.totals.waits = integer(value);
    if (key == "to") site.totals.bytes_to = integer(value);
    if (key == "from") site.totals.bytes_from = integer(value);
    if (key == "staged") site.totals.bytes_staged = integer(value);
    if (key == "allocs") site.totals.allocations = integer(value);
    if (key == "kind") site.place.kind = text(value);
    if (key == "file") site.place.file = text(value);
    if (key == "function") site.place.function = text(value);
    if (key == "line") site.place.line = integer(value);
    if (key == "link") site.link = text(value);
    if (key == "reason") site.reason = text(value);
    if (key == "address") site.place.address = text(value);
  }

  void take_item(const Value& value, Trace::Item& item) {
    const std::string_view key = key_;
    if (key == "name") item.name = text(value);
    if (key == "size") item.size = integer(value);
    if (key == "new") item.is_new = truth(value);
    if (key == "to") item.is_uploaded = truth(value);
    if (key == "from") item.is_downloaded = truth(value);
    if (key == "implicit") item.is_implicit = truth(value);
  }

  // Only once a record has ended is it known whether its members mean what they seemed to.
  void reject() {
    if (stack_.back() == In::header)
      return note_damage(fmt::format("its header has an impossible \"{}\"", key_));
    if (record_.bad_member.empty()) record_.bad_member = key_;
  }

  std::int64_t integer(const Value& value, std::int64_t least = 0, std::int64_t most = max_count) {
    const double number = value.number.value_or(NAN);
    if (number >= static_cast<double>(least) && number <= static_cast<double>(most) &&
        number == std::floor(number))
      return static_cast<std::int64_t>(number);
    reject();
    return 0;
  }

  std::int32_t small_integer(const Value& value, std::int64_t least = 0) {
    return static_cast<std::int32_t>(integer(value, least, INT32_MAX));
  }

  std::int64_t nanoseconds(const Value& value) {
    const double number = value.number.value_or(NAN);
    if (number >= 0 && number <= max_microseconds) return std::llround(number * 1000);
    reject();
    return 0;
  }

  std::string text(const Value& value) {
    if (!value.text) reject();
    return value.text ? *value.text : "";
  }

  bool truth(const Value& value) {
    if (!value.truth) reject();
    return value.truth.value_or(false);
  }

  std::uint32_t site_index(std::int64_t id) {
    const auto [found, is_new] = site_indices_.try_emplace(id, trace_.sites.size());
    if (is_new) trace_.sites.emplace_back();
    return found->second;
  }

  // Records of other phases are passed over, so that later versions may add some.
  void finish_record() {
    ++record_count_;
    const bool is_event = record_.phase == "X"sv;
    if (!is_event && !record_.defines_site && !record_.phase.empty()) return;
    if (!record_.bad_member.empty())
      return note_damage(
          fmt::format("event {} has an impossible \"{}\"", record_count_, record_.bad_member));
    const bool is_complete =
        is_event ? record_.start && record_.duration : !record_.site.place.kind.empty();
    if (!is_complete || !record_.site_id)
      return note_damage(fmt::format("event {} lacks a member that it must have", record_count_));

    const std::uint32_t index = site_index(*record_.site_id);
    Trace::Site& site = trace_.sites[index];
    if (is_event) return add_event(site, index);
    if (!site.place.kind.empty())
      return note_damage(fmt::format("it defines site {} twice", *record_.site_id));
    record_.site.totals = site.totals;
    site = std::move(record_.site);
  }

  void add_event(Trace::Site& site, std::uint32_t index) {
    Totals& own = record_.site.totals;
    own.calls = 1;
    own.nanoseconds = *record_.duration;
    site.totals += own;
    const bool in_background = record_.left_by_thread != 0;
    trace_.events.push_back({*record_.start, *record_.duration, index,
                             in_background ? record_.left_by_thread : record_.lane, record_.queue,
                             in_background});
  }

  Trace trace_;
  std::vector<In> stack_;
  std::string key_;
  Record record_;
  std::uint64_t record_count_ = 0;
  std::unordered_map<std::int64_t, std::uint32_t> site_indices_;
  bool is_baton_trace_ = false;
  bool has_header_ = false;
  bool has_events_ = false;
  std::int64_t version_ = 0;
  std::size_t error_position_ = 0;  // Counts from 1, and lies past the end if the text ran out.
  std::string damage_;
};

}  // namespace

void Totals::operator+=(const Totals& more) {
  for (const auto sum : {&Totals::calls, &Totals::nanoseconds, &Totals::waits, &Totals::bytes_to,
                         &Totals::bytes_from, &Totals::bytes_staged, &Totals::allocations})
    this->*sum += std::min(more.*sum, UINT64_MAX - this->*sum);
}

Result<Trace> parse_trace(std::string_view bytes) {
  if (bytes.starts_with("\x1f\x8b")) return fail("is compressed: unpack it with gunzip first");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    return fail("has been saved as UTF-16: a trace is UTF-8");
  // A machine that goes down in mid-write may leave zeros for the end of a file.
  bytes = bytes.substr(0, bytes.find_last_not_of("\0 \t\r\n"sv) + 1);
  if (bytes.empty()) return fail("is empty");
  if (const std::size_t zero = bytes.find('\0'); zero != std::string_view::npos)
    return fail("is damaged or is not a Baton trace: byte {} is zero", zero + 1);
  return Reader().read(bytes);
}

}  // namespace baton::tools
