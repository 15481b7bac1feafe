// Knows which .NET threads are in native calls, and can hold them between two calls.
//
// A wrapper such as TorchSharp's Tensor passes a raw handle to native code, and may be garbage
// while that call runs. Collector.cs uses this to collect only when no such call is running.
#pragma once

namespace memwhy::dotnet {

// The profiler calls these on the job's threads, around each call that it tracks.
void enter_call();
void leave_call();

// Without this, calls go unseen and no pause succeeds.
void begin_tracking();

}  // namespace memwhy::dotnet
