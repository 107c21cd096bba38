// How a program, or a library such as flang's, serves RPC requests of its own.
#include "common/base/compiler_abi.h"
#include "common/rpc/program_code.h"

BATON_EXPORT void __tgt_register_rpc_callback(baton::rpc::Callback callback) {
  baton::rpc::add_callback(callback);
}
