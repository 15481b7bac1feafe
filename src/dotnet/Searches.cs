using System;

namespace Memwhy;

// Under `memwhy run`: reports to the probe, and collects when the supervisor wants to know what
// holds some blocks. src/probe/dotnet.cpp is the other side.
sealed class Searches
{
    const long BytesCollectedInAMillisecond = 256 << 10;

    // As protocol::Collection.
    enum Outcome : byte { Done, CallsUntracked, CallsUnending }

    delegate uint PollProbe(long collections, long tensors);
    delegate void WarnProbe();
    delegate void TellProbe(Outcome outcome, long collections, long pauseNanoseconds, long heapBytes);

    readonly Collector collector;
    readonly PollProbe poll;
    readonly WarnProbe collecting;
    readonly TellProbe collected;

    Searches(Collector collector, PollProbe poll, WarnProbe collecting, TellProbe collected)
    {
        this.collector = collector;
        this.poll = poll;
        this.collecting = collecting;
        this.collected = collected;
    }

    public static Searches? IfProbed(Collector collector) =>
        Native.Find<PollProbe>("memwhy_dotnet_poll") is { } poll
        && Native.Find<WarnProbe>("memwhy_dotnet_collecting") is { } collecting
        && Native.Find<TellProbe>("memwhy_dotnet_collected") is { } collected
            ? new Searches(collector, poll, collecting, collected)
            : null;

    public void Poll(long tensors)
    {
        if (Collector.IsForbidden) return;
        uint milliseconds = poll(GC.CollectionCount(0), tensors);
        if (milliseconds == 0) return;
        double before = collector.Paused + collector.Stalled;
        Outcome outcome = Collect(milliseconds);
        long pause = (long)((collector.Paused + collector.Stalled - before) * 1e9);
        collected(outcome, GC.CollectionCount(0), pause, collector.CompactedBytes);
    }

    Outcome Collect(uint milliseconds)
    {
        if (!NativeCalls.AreTracked()) return Outcome.CallsUntracked;
        double longestStall = milliseconds / 2000.0;
        bool fits = GC.GetTotalMemory(false) < milliseconds * BytesCollectedInAMillisecond;
        if (!collector.Collect(fits ? GC.MaxGeneration : 1, longestStall, beginning: collecting.Invoke))
            return Outcome.CallsUnending;
        // Finalized wrappers, and what only they referred to, last until the next collection.
        if (fits && Collector.CanCompact) collector.Collect(GC.MaxGeneration, longestStall, compact: true);
        return Outcome.Done;
    }
}
