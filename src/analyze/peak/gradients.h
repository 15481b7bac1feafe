// Finds the gradients among what a backward pass made: each parameter has one, of its own size.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "analyze/peak/pieces.h"

namespace memwhy {

class Gradients {
 public:
  void expect_for(const Piece& parameters) { lacking_for(parameters) += parameters.bytes; }
  void note_known(const Piece& gradients) { lacking_for(gradients) -= gradients.bytes; }
  [[nodiscard]] bool are_expected() const { return !lacking_.empty(); }

  // Takes as much from the piece as parameters of its size still lack. Returns whether it took any.
  bool split_from(Piece& piece) {
    Bytes& lacking = lacking_for(piece);
    const Bytes bytes = std::clamp<Bytes>(lacking, 0, piece.bytes);
    if (bytes == 0) return false;
    Piece& gradients = found_.emplace_back(piece);
    gradients.role = Role::kGradients;
    gradients.bytes = bytes;
    lacking -= bytes;
    piece.bytes -= bytes;
    return true;
  }

  // Pointers to the pieces do not last beyond this.
  void add_to(std::vector<Piece>& pieces) && {
    std::ranges::move(found_, std::back_inserter(pieces));
    std::erase_if(pieces, [](const Piece& piece) { return piece.bytes == 0; });
  }

 private:
  Bytes& lacking_for(const Piece& piece) { return lacking_[{piece.process, piece.size}]; }

  std::map<std::pair<ProcessId, Bytes>, Bytes> lacking_;
  std::vector<Piece> found_;
};

}  // namespace memwhy
