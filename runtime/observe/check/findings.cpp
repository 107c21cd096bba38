#include "runtime/observe/check/findings.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "common/base/once.h"
#include "common/base/report.h"
#include "runtime/program/registry.h"
#include "runtime/program/source_text.h"

namespace baton::observe::check {

Result<> Findings::open(const std::string& folder) {
  folder_ = folder;
  known_.clear();
  // Ranks on several machines may share the folder, and a process number.
  std::string path = folder + "/log.XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  void* mapped = MAP_FAILED;
  if (file >= 0 && ftruncate(file, check_log::file_bytes) == 0)
    mapped = mmap(nullptr, check_log::file_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  const int error = errno;
  if (file >= 0) close(file);
  if (mapped == MAP_FAILED)
    return fail(
        "the checker cannot write its findings to {}: {}. On another machine, put `baton check` "
        "after the launcher, or share TMPDIR",
        folder, std::strerror(error));
  log_ = static_cast<std::byte*>(mapped);
  new (log_)
      check_log::Header{check_log::signature, check_log::version, 0, sizeof(check_log::Header)};
  return {};
}

void Findings::leave_parents_log() {
  if (log_) munmap(std::exchange(log_, nullptr), check_log::file_bytes);
  known_.clear();
}

bool Findings::is_repeat(const Finding& finding) const {
  const auto known = known_.find(key_of(finding));
  return known != known_.end() && finding.launch != 0 && known->second.launch == finding.launch;
}

void Findings::add(const Finding& finding) {
  // A child may outlive the command, and its folder.
  if (is_repeat(finding) || (!log_ && !open(folder_))) return;
  const auto [position, is_new] = known_.try_emplace(key_of(finding));
  Known& known = position->second;
  if (is_new) known.record = append(finding);
  known.launch = finding.launch;
  if (!known.record) return;
  ++known.record->count;
  known.record->total_bytes += finding.end - finding.begin;
}

check_log::Record* Findings::append(const Finding& finding) {
  const Subject& subject = finding.subject;
  check_log::Record record = {.kind = finding.kind,
                              .begin = finding.begin,
                              .end = finding.end,
                              .section_bytes = subject.size,
                              .detail = finding.detail,
                              .device = subject.device};
  std::string texts = (subject.name ? *subject.name : "") + '\0';
  const std::array places = {finding.place, subject.mapped_at, finding.related};
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Place place = places[i] ? *places[i] : Place();
    texts.append(place.file + '\0').append(place.function + '\0').append(place.address + '\0');
    record.lines[i] = std::max(place.line, 0L);
  }
  const std::size_t size = (sizeof record + texts.size() + 7) / 8 * 8;

  auto& header = *reinterpret_cast<check_log::Header*>(log_);
  if (size > check_log::file_bytes - header.used_bytes) {
    header.is_full = 1;
    return nullptr;
  }
  record.size = size;
  std::byte* const start = log_ + header.used_bytes;
  auto* placed = new (start) check_log::Record(record);
  std::memcpy(start + sizeof record, texts.data(), texts.size());
  std::atomic_ref(header.used_bytes).store(header.used_bytes + size, std::memory_order_release);
  return placed;
}

void Findings::forget_closed_libraries() {
  if (const auto epoch = Registry::epoch(); std::exchange(epoch_, epoch) == epoch) return;
  places_by_site_.clear();
  names_by_record_.clear();
}

const Place* Findings::place_of(const Site& site) {
  forget_closed_libraries();
  const Place*& place = places_by_site_[{site.location, site.caller, site.kernel}];
  if (!place) place = &places_.emplace_back(find_place(site));
  return place;
}

const std::string* Findings::name_of(const char* record) {
  forget_closed_libraries();
  const std::string*& name = names_by_record_[record];
  if (!name) name = keep(mapped_expression(record));
  return name;
}

Findings& findings() {
  return made_once([] { return new Findings; });
}

void stop_program() { report_fatal("the checker ends the program, which cannot go on from here"); }

}  // namespace baton::observe::check
