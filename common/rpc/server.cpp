#include "common/rpc/server.h"

#include <algorithm>

#include "common/base/own_thread.h"
#include "common/base/report.h"
#include "common/rpc/requests.h"

namespace baton::rpc {

Server::Server(DeviceContext& context, Dialect dialect, std::string client_name)
    : context_(context),
      dialect_(dialect),
      lanes_(context.info().wave_size),
      client_name_(std::move(client_name)),
      heap_(context.device()) {}

Server::~Server() {
  is_stopping_ = true;
  if (thread_) pthread_join(*thread_, nullptr);
  if (memory_.address) context_.device().release(MemoryKind::pinned, memory_.address, memory_.size);
}

Result<std::unique_ptr<Server>> Server::start_and_wait(DeviceContext& context, Job& job,
                                                       Global symbol, Dialect dialect,
                                                       std::string client_name) {
  std::unique_ptr<Server> server(new Server(context, dialect, std::move(client_name)));
  void* client = symbol.address;
  if (dialect == Dialect::llvm19)
    BATON_TRY(job.download_and_wait(static_cast<void*>(&client), symbol.address, sizeof client));
  if (!client) return fail("{} holds a null pointer", server->client_name_);
  BATON_TRY(server->allocate_ports());
  const std::vector<std::uint64_t> fields = server->mailboxes_.client(dialect);
  BATON_TRY(job.upload_and_wait(client, fields.data(), fields.size() * sizeof fields[0]));
  BATON_TRY(server->start_thread());
  return server;
}

// A wave that finds no free port spins, and may starve the one that holds it. So there is a port
// for every wave that can be resident.
Result<> Server::allocate_ports() {
  const DeviceInfo& info = context_.info();
  const std::uint32_t count = std::clamp(info.compute_units * info.waves_per_compute_unit, 1U,
                                         Mailboxes::max_ports(dialect_));
  const std::size_t size = Mailboxes::size_for(count, lanes_);
  const auto allocate = [&] {
    return context_.device().allocate(MemoryKind::pinned, size, allocation_alignment);
  };
  memory_ = {BATON_TRY(context_.retry_after_trim(allocate)), size};
  mailboxes_ = Mailboxes::create(static_cast<std::byte*>(memory_.address), count);
  return {};
}

Result<> Server::start_thread() {
  exit_delay_.emplace();
  const auto thread = start_own_thread<&Server::watch_ports>("baton-rpc", *this);
  if (!thread)
    return fail("cannot start a thread to serve {}: {}", client_name_, thread.error().message);
  thread_ = *thread;
  return {};
}

// A kernel may end with its last packet unread, so each reason to stop is followed by one more
// look.
void Server::watch_ports() {
  std::vector<std::uint32_t> requests;
  auto quiet_since = std::chrono::steady_clock::now();
  for (bool is_last_look = false; !is_last_look;) {
    is_last_look = is_stopping_;
    const bool is_exiting = exit_has_begun();
    if (!is_exiting)
      mailboxes_.find_requests(requests);
    else if (!mailboxes_.try_find_requests(requests))
      break;
    for (const std::uint32_t index : requests) serve(index);
    if (is_exiting) exit_delay_.reset();

    if (!requests.empty())
      quiet_since = std::chrono::steady_clock::now();
    else if (!is_last_look)
      wait_briefly(quiet_since);
  }
  exit_delay_.reset();
}

void Server::serve(std::uint32_t index) {
  auto port = Port::open(mailboxes_, index, lanes_, is_stopping_);
  if (!port)
    report_fatal(
        fmt::format("a request through {} is damaged: {}", client_name_, port.error().message));
  if (const auto served = serve_request(*port, dialect_, heap_); !served)
    report_fatal(fmt::format("a request with opcode {:#x} through {} failed: {}", port->opcode(),
                             client_name_, served.error().message));
  port->close();
}

}  // namespace baton::rpc
