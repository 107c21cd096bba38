// Other ways to run a region on CUDA than one copy each way through staging. All start from
// ordinary memory and end there, as an OpenMP program does.
#include <algorithm>
#include <array>
#include <atomic>
#include <barrier>
#include <cstring>
#include <map>
#include <thread>

#include "perf/gpu_check/cuda_calls.h"

namespace baton::cuda {
namespace {

FunctionHandle find_kernel(const char* name) {
  FunctionHandle kernel = nullptr;
  BATON_CUDA_CALL(get_function, &kernel, module, name);
  return kernel;
}

// A word of pinned memory that the last kernel of a region sets to the region's number.
struct Flag {
  Flag() {
    *word = 0;
    queue_upload({finished_blocks, word, sizeof *word});
    BATON_CUDA_CALL(wait_for_stream, stream);
  }

  std::uint64_t* word = static_cast<std::uint64_t*>(cuda_driver.allocate_pinned(sizeof *word));
  void* finished_blocks = cuda_driver.allocate_device(sizeof *word);
  std::uint64_t number = 0;
};

void queue_copy_kernel(Transfer copy, Flag* flag = nullptr) {
  if (copy.bytes == 0 && !flag) return;
  constexpr std::size_t block = 512, most_blocks = 128;
  static const auto kernel = find_kernel("copy_words");
  std::size_t words = copy.bytes / sizeof(std::uint64_t);
  std::uint64_t none = 0;
  void* arguments[] = {&copy.to, &copy.from, &words, &none, &none, &none};
  if (flag) {
    arguments[3] = static_cast<void*>(&flag->word);
    arguments[4] = &flag->number;
    arguments[5] = static_cast<void*>(&flag->finished_blocks);
  }
  const auto blocks = std::clamp<std::size_t>(words / block, 1, most_blocks);
  const auto threads = std::clamp<std::size_t>(words, 1, block);
  BATON_CUDA_CALL(launch, kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
}

void finish_with_flag(const Region& region) {
  static Flag flag;
  queue_kernel(region);
  ++flag.number;
  queue_copy_kernel(region.download, &flag);
  while (std::atomic_ref(*flag.word).load(std::memory_order_acquire) != flag.number) continue;
  unstage(&region);
}

void by_queued_copies(const Region* region, void (*queue_copy)(Transfer)) {
  stage(region);
  queue_copy(region->upload);
  queue_kernel(*region);
  queue_copy(region->download);
  BATON_CUDA_CALL(wait_for_stream, stream);
  unstage(region);
}

void by_copy_kernels(const Region* region) {
  by_queued_copies(region, [](Transfer copy) { queue_copy_kernel(copy); });
}

void by_flag(const Region* region) {
  stage(region);
  queue_copy_kernel(region->upload);
  finish_with_flag(*region);
}

void by_arguments(const Region* region) {
  constexpr std::size_t most_words = 64;
  static const auto kernel = find_kernel("store_arguments");
  std::uint64_t words = region->upload.bytes / sizeof words;
  if (words == 0 || words > most_words) return by_flag(region);
  void* to = region->upload.to;
  std::array<void*, 2 + most_words> arguments = {static_cast<void*>(&to), &words};
  for (std::size_t i = 0; i < most_words; ++i)
    arguments[2 + i] = static_cast<std::uint64_t*>(region->input) + std::min(i, words - 1);
  BATON_CUDA_CALL(launch, kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr);
  finish_with_flag(*region);
}

void queue_batch_of_one(Transfer copy) {
  if (copy.bytes == 0) return;
  // CUmemcpyAttributes: the source is read in stream order, and there are no hints.
  std::array<int, 6> attributes = {1};
  DeviceAddress to = address_of(copy.to), from = address_of(copy.from);
  std::size_t first = 0;
  BATON_CUDA_CALL(copy_batch, &to, &from, &copy.bytes, 1,
                  reinterpret_cast<CUmemcpyAttributes_st*>(attributes.data()), &first, 1, stream);
}

void by_batch_calls(const Region* region) { by_queued_copies(region, queue_batch_of_one); }

// Replays the graph for as long as the region stays the same.
void by_graph(const Region* region) {
  constexpr int capture_on_this_thread = 1;
  static Region recorded;
  static CUgraphExec_st* replay;
  if (std::memcmp(region, &recorded, sizeof recorded) != 0) {
    recorded = *region;
    CUgraph_st* graph = nullptr;
    BATON_CUDA_CALL(begin_capture, stream, capture_on_this_thread);
    queue_region(recorded);
    BATON_CUDA_CALL(end_capture, stream, &graph);
    BATON_CUDA_CALL(instantiate_graph, &replay, graph, 0);
  }
  stage(region);
  BATON_CUDA_CALL(launch_graph, replay, stream);
  BATON_CUDA_CALL(wait_for_stream, stream);
  unstage(region);
}

void by_registering(const Region* region) {
  const std::map<void*, std::size_t> ranges = {{region->input, region->upload.bytes},
                                               {region->output, region->download.bytes}};
  for (const auto& [start, bytes] : ranges) BATON_CUDA_CALL(register_host, start, bytes, 0);
  Region direct = *region;
  direct.upload.from = region->input;
  direct.download.to = region->output;
  cuda_driver.run(&direct);
  for (const auto& [start, bytes] : ranges) BATON_CUDA_CALL(unregister_host, start);
}

// Threads that each move a share of a region's data in pieces, through a stream of their own.
class Crew {
 public:
  Crew() {
    for (std::size_t member = 0; member < size; ++member) {
      BATON_CUDA_CALL(create_stream, &streams_[member], api::stream_non_blocking);
      if (member > 0) std::thread(&Crew::help, this, member).detach();
    }
  }

  void run(const Region& region) {
    region_ = &region;
    take_part(0);
  }

 private:
  static constexpr std::size_t size = 4;
  static constexpr std::size_t piece_bytes = 1 << 20;

  void help(std::size_t member) {
    BATON_CUDA_CALL(set_context, context);
    for (;;) take_part(member);
  }

  void take_part(std::size_t member) {
    meeting_.arrive_and_wait();
    upload_share(member);
    meeting_.arrive_and_wait();
    if (member == 0) {
      queue_kernel(*region_);
      BATON_CUDA_CALL(wait_for_stream, stream);
    }
    meeting_.arrive_and_wait();
    download_share(member);
    meeting_.arrive_and_wait();
  }

  void upload_share(std::size_t member) {
    const Transfer& whole = region_->upload;
    char* staging = static_cast<char*>(const_cast<void*>(whole.from));
    const std::size_t end = whole.bytes * (member + 1) / size;
    for (std::size_t at = whole.bytes * member / size; at < end; at += piece_bytes) {
      const std::size_t bytes = std::min(piece_bytes, end - at);
      std::memcpy(staging + at, static_cast<char*>(region_->input) + at, bytes);
      BATON_CUDA_CALL(upload, address_of(whole.to) + at, staging + at, bytes, streams_[member]);
    }
    BATON_CUDA_CALL(wait_for_stream, streams_[member]);
  }

  void download_share(std::size_t member) {
    const Transfer& whole = region_->download;
    char* staging = static_cast<char*>(whole.to);
    const std::size_t begin = whole.bytes * member / size, end = whole.bytes * (member + 1) / size;
    const auto fetch = [&](std::size_t at) {
      if (at < end)
        BATON_CUDA_CALL(download, staging + at, address_of(whole.from) + at,
                        std::min(piece_bytes, end - at), streams_[member]);
    };
    fetch(begin);
    for (std::size_t at = begin; at < end; at += piece_bytes) {
      BATON_CUDA_CALL(wait_for_stream, streams_[member]);
      fetch(at + piece_bytes);
      std::memcpy(static_cast<char*>(region_->output) + at, staging + at,
                  std::min(piece_bytes, end - at));
    }
  }

  std::array<StreamHandle, size> streams_{};
  std::barrier<> meeting_{size};
  const Region* region_ = nullptr;
};

void by_threads(const Region* region) {
  static Crew& crew = *new Crew;  // Its threads never end.
  crew.run(*region);
}

}  // namespace

const Technique techniques[] = {{"kernels", by_copy_kernels}, {"flag", by_flag},
                                {"arguments", by_arguments},  {"batch", by_batch_calls},
                                {"graph", by_graph},          {"register", by_registering},
                                {"threads", by_threads},      {}};

}  // namespace baton::cuda
