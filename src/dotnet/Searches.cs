using System;

namespace Memwhy;

// Under `memwhy run`: reports to the probe, and collects when the supervisor wants to know what
// holds some blocks. src/probe/dotnet.cpp is the other side.
sealed class Searches
{
    const long BytesCollectedInAMillisecond = 256 << 10;

    delegate uint PollProbe(long collections, long tensors);
    delegate void TellProbe(long collections, long pauseNanoseconds, long heapBytes);

    readonly Collector collector;
    readonly PollProbe poll;
    readonly TellProbe collected;

    Searches(Collector collector, PollProbe poll, TellProbe collected)
    {
        this.collector = collector;
        this.poll = poll;
        this.collected = collected;
    }

    public static Searches? IfProbed(Collector collector) =>
        Native.Find<PollProbe>("memwhy_dotnet_poll") is { } poll
        && Native.Find<TellProbe>("memwhy_dotnet_collected") is { } collected
            ? new Searches(collector, poll, collected)
            : null;

    public void Poll(long tensors)
    {
        if (Collector.IsForbidden) return;
        uint milliseconds = poll(GC.CollectionCount(0), tensors);
        if (milliseconds == 0) return;
        double before = collector.Paused;
        bool fits = GC.GetTotalMemory(false) < milliseconds * BytesCollectedInAMillisecond;
        collector.Collect(fits ? GC.MaxGeneration : 1);
        // Finalized wrappers, and what only they referred to, last until the next collection.
        if (fits && Collector.CanCompact) collector.Collect(GC.MaxGeneration, compact: true);
        long pause = (long)((collector.Paused - before) * 1e9);
        collected(GC.CollectionCount(0), pause, collector.CompactedBytes);
    }
}
