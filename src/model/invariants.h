// What the recorder guarantees of new evidence, whatever the job does. The diagnosis indexes by it
// without checking, and the reader refuses a whole recording for one row that breaks it.
#pragma once

#include "model/evidence.h"

namespace memwhy {

// Call each before adding to `evidence`. They throw trace::AssertionFailure.
void assert_fits(const Evidence& evidence, const Period& period);
void assert_fits(const Evidence& evidence, const Search& search);

}  // namespace memwhy
