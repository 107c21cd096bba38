// Takes one construct through OpenMP's rules, and lists the copies that they call for in a job.
// Running the job is the caller's part. One thread at a time.
//
// A region waits only once, so it must queue its copy-back before it can know that it will be the
// last to refer to the data. It does so for the entries that it has created. If another construct
// shares one meanwhile, that copy-back is withheld, and whoever ends up last makes it afresh.
#pragma once

#include "common/engine/job.h"
#include "runtime/mapping/attacher.h"
#include "runtime/mapping/new_storage.h"
#include "runtime/mapping/rules.h"

namespace baton {

class Mapping final : private Job::Listener {
 public:
  // Device memory that a launch needs besides its items, and the bytes that it starts with.
  struct Scratch {
    std::size_t size = 0;
    std::span<const std::byte> initial_bytes;
  };

  struct Options {
    bool is_unified = false;
    bool always_attaches = false;
    bool is_watched = false;  // Someone will read the clauses and placements.
    Scratch scratch;
    const std::byte* firstprivates = nullptr;  // As in ConstructCall.

    // For a construct that must not wait, and is queued behind these if there are any.
    std::optional<std::span<const LanePlace>> ahead;
    bool orders_copies = true;  // See check_entries.
  };

  Mapping(Claim& claim, BlockCache& memory, Job& job) : claim_(claim), memory_(memory), job_(job) {}

  // It may wait for other constructs' copies. If it must not, and would have to, it says why and
  // has not begun. After a failure the program must end.
  Result<Lateness> begin(ConstructKind kind, const abi::MapArrays& arrays, const Options& options);

  // Once the job is in a lane, so that constructs which follow it can tell that it is ahead.
  void take_place(LanePlace place);

  // Call when the job is done. If that leaves more to download, it is put into the job and the
  // result is false: run the job and call again.
  bool end();

  // Forgets the construct that has ended.
  void clear();

  // What `begin` came to. The entries may be read only until `end`.
  const Clauses& clauses() const { return clauses_; }
  std::span<std::uint64_t> arguments() { return clauses_.arguments(); }
  std::span<const Placement> placements() const { return placements_; }

  // The new entries' storage, in address order, then the private items', then the scratch.
  std::span<const NewStorage::Piece> new_storage() const { return storage_.pieces(); }
  std::span<const NewStorage::Piece> private_storage() const {
    return new_storage().subspan(created_.size());
  }

 private:
  enum class Step : std::uint8_t { running, downloading_late, retired };

  bool try_begin_on_one_entry(ConstructKind kind, const abi::MapArrays& arrays);
  Result<> map(Transaction& table, const Options& options);
  Result<> allocate_and_wait(Transaction& table, const Scratch& scratch);
  void use_saved_firstprivates(const abi::MapArrays& arrays, const std::byte* values);
  void list_private_uploads(const Scratch& scratch);
  void store_device_addresses(const abi::MapArrays& arrays);

  void uploads_started(UploadMark mark, bool downloads_directly) override;
  std::span<const HostRange> unwanted_downloads() override;

  Claim& claim_;
  BlockCache& memory_;
  Job& job_;

  Step step_ = Step::retired;
  Clauses clauses_;
  rules::Placements placements_;
  ReusedList<Placement*> absent_;
  ReusedList<rules::NewEntry> created_;
  NewStorage storage_;
  Attacher attacher_;
  CopyLists copies_;
  ReusedList<HostRange> withheld_;
};

}  // namespace baton
