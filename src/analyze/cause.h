// Why memory is kept, as values that can be compared. The wording is never compared, so it can be
// changed freely.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace memwhy {

// One of the causes in docs/causes.md. One that only a single file needs is defined in that file.
class Cause {
 public:
  // A container that stopped growing may be a dataset, but nobody wants memory for a cause that is
  // waste. So a note of growth that has stopped still names such a cause.
  enum class Use : uint8_t { kMayBeWanted, kWaste };

  // `name` is its value in the JSON report, so it never changes.
  consteval explicit Cause(std::string_view name, Use use = Use::kMayBeWanted)
      : name_(name), use_(use) {}

  [[nodiscard]] constexpr std::string_view name() const { return name_; }
  [[nodiscard]] constexpr bool is_waste() const { return use_ == Use::kWaste; }
  bool operator==(const Cause&) const = default;

 private:
  std::string_view name_;
  Use use_;
};

namespace cause {
inline constexpr Cause kAutogradGraph("autograd-graph", Cause::Use::kWaste);
inline constexpr Cause kAwaitingGc("awaiting-gc", Cause::Use::kWaste);
inline constexpr Cause kCache("cache");
inline constexpr Cause kCopyOnWrite("copy-on-write");
inline constexpr Cause kDeviceOutOfMemory("device-out-of-memory");
inline constexpr Cause kFilePages("file-pages");
inline constexpr Cause kHeld("held");
inline constexpr Cause kLevelledOff("levelled-off");
inline constexpr Cause kNativeLeak("native-leak");
inline constexpr Cause kPeak("peak");
inline constexpr Cause kPreallocated("preallocated");
inline constexpr Cause kRefused("refused");
inline constexpr Cause kReleased("released");
inline constexpr Cause kRetention("allocator-retention");
inline constexpr Cause kSharedMemory("shared-memory");
inline constexpr Cause kUndecided("undecided");
inline constexpr Cause kUnknown("unknown");
inline constexpr Cause kViewPinsBase("view-pins-base", Cause::Use::kWaste);
}  // namespace cause

// Tells apart the ways in which one cause comes about: a queue and a list of callbacks are both
// `held`. Explanations that share a variant can be merged, so they must share their title too.
class Variant {
 public:
  constexpr Variant() = default;  // For a cause that has only one.
  constexpr explicit Variant(std::string_view key) : key_(key) {}

  bool operator==(const Variant&) const = default;

 private:
  std::string_view key_;
};

struct KnownFault;

struct Explanation {
  Cause cause = cause::kUnknown;
  Variant variant;
  std::string title;  // Follows the size: "in autograd graphs".
  std::string evidence;
  std::string advice;
  bool blames_holder = true;  // False if the object that the search found merely leads there.
  // A number that the title quotes, rounded as it is there. A title with one number cannot stand
  // for a finding with another, so the two are not merged.
  std::string figure;
  bool blames_package = false;  // The leak's culprit is at fault, and not the job's own code.
  bool is_guess = false;        // It says more than the search showed.
  const KnownFault* known = nullptr;
  bool may_have_bound =
      true;  // The job's code may stop its holder at a size that it had not reached.
};

}  // namespace memwhy
