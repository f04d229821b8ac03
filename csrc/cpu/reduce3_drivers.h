// The two ways to run a reduce3 problem on the CPU.
#pragma once

#include "../reduce3_layout.h"

namespace torchtf::reduce3 {

// Cell by cell, for any problem.
void result_by_cells(const Problem& problem);
void gradients_by_cells(const Problem& problem);

// By tiles that reuse each element many times. These return false, having written nothing, if the problem is
// not one of all pairs, or holds values for which tiles would not be accurate.
bool result_by_tiles(const Problem& problem);
bool gradients_by_tiles(const Problem& problem);

}  // namespace torchtf::reduce3
