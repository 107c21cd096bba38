// The scatter and gather kernel: each group copies or fills one piece, and touches no byte outside it.
#include "copy_table.h"

// Stores are aligned. Loads need not be: the HSA ABI runs with unaligned access on.
typedef unsigned Chunk __attribute__((vector_size(16)));
typedef Chunk UnalignedChunk __attribute__((aligned(1)));

enum { chunk_bytes = sizeof(Chunk), chunks_in_flight = 4 };

static unsigned smaller(unsigned left, unsigned right) { return left < right ? left : right; }

// One side is usually across the host link, so several loads start before the first store waits.
static void copy_chunks(global Chunk* to, const global UnalignedChunk* from, unsigned count,
                        unsigned lane) {
#pragma nounroll
  for (unsigned first = lane; first < count; first += chunks_in_flight * baton_copy_group_size) {
    Chunk loaded[chunks_in_flight];
#pragma unroll
    for (unsigned i = 0; i < chunks_in_flight; ++i)
      if (first + i * baton_copy_group_size < count)
        loaded[i] = from[first + i * baton_copy_group_size];
#pragma unroll
    for (unsigned i = 0; i < chunks_in_flight; ++i)
      if (first + i * baton_copy_group_size < count)
        to[first + i * baton_copy_group_size] = loaded[i];
  }
}

static void fill_chunks(global Chunk* to, unsigned char value, unsigned count, unsigned lane) {
  const unsigned word = value * 0x01010101U;
#pragma nounroll
  for (unsigned at = lane; at < count; at += baton_copy_group_size)
    to[at] = (Chunk){word, word, word, word};
}

// The parameters are the fields of BatonCopyArguments.
kernel __attribute__((reqd_work_group_size(baton_copy_group_size, 1, 1))) void
baton_copy(unsigned long later_pieces, unsigned long first_to, unsigned long first_from,
           unsigned long first_size) {
  const unsigned group = __builtin_amdgcn_workgroup_id_x();
  const unsigned lane = __builtin_amdgcn_workitem_id_x();
  struct BatonCopyPiece piece = {first_to, first_from, first_size};
  if (group > 0) piece = ((const constant struct BatonCopyPiece*)later_pieces)[group - 1];

  global char* to = (global char*)piece.to;
  const global char* from = (const global char*)piece.from;
  const unsigned size = piece.size;
  const unsigned head = smaller(-piece.to % chunk_bytes, size);
  const unsigned chunks = (size - head) / chunk_bytes;

  // The bytes before and after the whole chunks, 30 at most, take a lane each.
  const unsigned edge = lane < head ? lane : lane + chunks * chunk_bytes;
  char edge_byte = piece.size >> baton_fill_value_shift;
  if (piece.size >> baton_fill_flag_bit) {
    fill_chunks((global Chunk*)(to + head), edge_byte, chunks, lane);
  } else {
    if (edge < size) edge_byte = from[edge];
    copy_chunks((global Chunk*)(to + head), (const global UnalignedChunk*)(from + head), chunks,
                lane);
  }
  if (edge < size) to[edge] = edge_byte;
}
