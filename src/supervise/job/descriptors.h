// A pipe's other end notices a close only when the last copy goes, so memwhy must keep none.
#pragma once

namespace memwhy {

// Otherwise a file of ours would get a closed stream's number, and our messages would go into it.
void fill_closed_streams();

// Leaves what memwhy inherited to the job. Standard error stays open, for the report.
void close_inherited_descriptors();

}  // namespace memwhy
