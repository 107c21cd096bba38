// What the host tells the copy kernel. Both sides compile this, so it is C without a library.
#pragma once

enum { baton_copy_group_size = 64 };

// A piece whose size has this bit reads nothing, and stores the byte that is at the given shift.
enum { baton_fill_flag_bit = 40, baton_fill_value_shift = 32 };

// The work of one group.
struct BatonCopyPiece {
  unsigned long to;
  unsigned long from;
  unsigned long size;  // Below 2^31, but for the bits of a fill.
};

// The first piece is here, which spares a copy of one piece a round trip over the host link.
struct BatonCopyArguments {
  unsigned long later_pieces;  // The address of an array.
  struct BatonCopyPiece first_piece;
};
