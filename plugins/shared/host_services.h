// Tells from an image's symbols which servers on the host it calls. The runtime has one for LLVM's
// RPC, and none for the hostcall of AMD's own libraries.
#pragma once

#include <algorithm>
#include <array>

#include "baton/plugin.h"

namespace baton {

struct HostServices {
  std::string_view required;  // What shows that the code calls a server which is missing.
  bool has_rpc_client = false;

  static bool is_rpc_client(std::string_view name) {
    return name == "__llvm_rpc_client" || name == "__llvm_libc_rpc_client";
  }

  void note_symbol(std::string_view name) {
    // Clang 19 lists a hostcall buffer among the hidden arguments of every AMD kernel, used or not.
    static constexpr auto clients =
        std::to_array<std::string_view>({"__ockl_hostcall_internal", "__ockl_hostcall_preview",
                                         "needs_hostcall_buffer", "__needs_host_services"});
    if (const auto* client = std::ranges::find(clients, name); client != clients.end())
      required = *client;
    has_rpc_client |= is_rpc_client(name);
  }

  Result<> check() const {
    if (required.empty()) return {};
    return fail(
        "the image uses {}, which needs AMD's hostcall server, and Baton has none; to print, build "
        "with upstream clang and what `baton flags` prints",
        required);
  }
};

}  // namespace baton
