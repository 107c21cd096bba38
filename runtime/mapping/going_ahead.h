// Whether a construct can be mapped and queued now, without waiting, while the constructs that it
// depends on are still in flight.
//
// The device keeps their order, but the host does not: it stages uploads and reads pointers at
// once, and gets staged downloads only when their construct retires. So a construct goes ahead only
// if none of that can show. If it cannot, it has changed nothing that a program can see.
#pragma once

#include "runtime/clauses/clauses.h"
#include "runtime/table/transaction.h"

namespace baton {

// Before the clauses are read: mappers and attachments follow pointers in the host's memory.
bool reads_host_pointers(const abi::MapArrays& arrays);
Lateness check_host_pointers(Transaction& table, const abi::MapArrays& arrays);

// `orders_copies` is false if kernels may reach any host memory, or if a copy that waits for a
// kernel would hold up other threads'.
Lateness check_entries(Transaction& table, const Clauses& clauses, bool orders_copies);

}  // namespace baton
