// What can be told about a word that may point to a .NET object.
//
// An object begins with a pointer to its type, and has a header in the word before that:
//
//   -8 header   0 type   8 fields, or an array's length and then its items
#pragma once

#include <span>
#include <unordered_map>

#include "collect/graph/memory/memory.h"

namespace memwhy::graph {

class ManagedHeap {
 public:
  // `known_type` is any class that derives directly from System.Object.
  ManagedHeap(Memory& memory, std::span<const Range> reservations, Address known_type);

  // The parts of the runtime's reservations that can be read, in order.
  [[nodiscard]] const std::vector<Range>& ranges() const { return ranges_; }
  [[nodiscard]] bool contains(Address address) const;

  // True if an object starts here, live or dead. The rest are only for those that do.
  bool is_object(Address address);

  Address type_of(Address object) { return memory_.load(object) & ~Address{7}; }
  Address parent_of(Address type) { return memory_.load<Type>(type).parent; }
  bool is_array_type(Address type);
  bool is_struct_type(Address type);
  bool has_references(Address object);
  // It has a finalizer, and GC.SuppressFinalize has not been called on it.
  bool is_finalizable(Address object);
  // Empty for an array whose items are too small for a pointer.
  Range fields_of(Address object);

 private:
  // How the runtime's MethodTable begins.
  struct Type {
    uint32_t flags;  // For an array or a string, the lower half is the size of an item.
    uint32_t size;   // With the header, and without any items.
    uint64_t unused;
    Address parent;
  };

  bool is_type(Address type);

  Memory& memory_;
  Address root_type_;
  std::vector<Range> ranges_;
  std::unordered_map<Address, Type> types_;
};

}  // namespace memwhy::graph
