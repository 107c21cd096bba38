// Serves one RPC client of a loaded image: LLVM's way for device code to print, allocate, or
// otherwise call the host. docs/printing.md describes what is served.
//
// A thread of the server's own watches the ports for as long as the server lives. So launches and
// waits know nothing of it, and it does not matter who waits for a kernel, or whether anyone does.
#pragma once

#include <pthread.h>

#include "common/engine/job.h"
#include "common/rpc/heap.h"
#include "common/rpc/process_end.h"

namespace baton::rpc {

class Server {
 public:
  // Points the client, which the image's symbol leads to, at a new server. Call before any of the
  // image's code runs. `client_name` is for messages.
  static Result<std::unique_ptr<Server>> start_and_wait(DeviceContext& context, Job& job,
                                                        Global symbol, Dialect dialect,
                                                        std::string client_name);
  Server(const Server&) = delete;
  ~Server();

 private:
  Server(DeviceContext& context, Dialect dialect, std::string client_name);

  Result<> allocate_ports();
  Result<> start_thread();
  void watch_ports();
  void serve(std::uint32_t index);

  DeviceContext& context_;
  const Dialect dialect_;
  const std::uint32_t lanes_;
  const std::string client_name_;
  Global memory_;
  Mailboxes mailboxes_;
  std::optional<pthread_t> thread_;
  std::atomic<bool> is_stopping_ = false;

  // The thread's own, once it runs.
  Heap heap_;
  std::optional<ExitDelay> exit_delay_;
};

}  // namespace baton::rpc
