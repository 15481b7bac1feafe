using System;

namespace Memwhy;

// On memwhy's heap: collects when live native bytes, or TorchSharp's tensors, have risen. Going by
// RSS would ratchet up, as freed pages stay resident.
sealed class Pressure
{
    const double RestPerPause = 50;
    const double RestPerCount = 200;

    delegate long LiveBytes();

    readonly Collector collector;
    readonly TensorCount count;
    readonly LiveBytes inLargeBlocks;
    readonly Level bytes = new(32 << 20);
    readonly Level tensors = new(64);
    long inSmallBlocks;
    double nextCount;
    double nextCollection;
    double nextFullCollection;

    Pressure(Collector collector, TensorCount count, LiveBytes inLargeBlocks)
    {
        this.collector = collector;
        this.count = count;
        this.inLargeBlocks = inLargeBlocks;
    }

    public static Pressure? IfOnOurHeap(Collector collector, TensorCount count) =>
        Native.Find<LiveBytes>("memwhy_heap_live") is { } live
            ? new Pressure(collector, count, live)
            : null;

    // True while the job allocates, when it should be called again soon.
    public bool Relieve()
    {
        long before = bytes.Value + tensors.Value;
        Measure(Native.Now >= nextCount);
        if ((bytes.IsHigh || tensors.IsHigh) && Native.Now >= nextCollection && !Collector.IsForbidden)
        {
            nextCollection = Collect(1);
            if (IsStillRaised && Native.Now >= nextFullCollection)
            {
                nextFullCollection = Collect(GC.MaxGeneration);
                Settle();
            }
            else if (!IsStillRaised)
            {
                Settle();
            }
        }
        return bytes.Value + tensors.Value != before;
    }

    bool IsStillRaised => bytes.IsStillRaised || tensors.IsStillRaised;

    void Settle()
    {
        bytes.Settle();
        tensors.Settle();
    }

    // It returns the time by which the job will have made up for the pause.
    double Collect(int generation)
    {
        double before = collector.Paused;
        collector.Collect(generation);
        Measure(inSmallBlocks > 16 << 20);
        return Native.Now + (collector.Paused - before) * RestPerPause;
    }

    void Measure(bool countsSmallBlocks)
    {
        if (countsSmallBlocks)
        {
            double start = Native.Now;
            inSmallBlocks = Native.BytesInMalloc();
            nextCount = Native.Now + Math.Max(0.05, (Native.Now - start) * RestPerCount);
        }
        bytes.Update(inLargeBlocks() + inSmallBlocks);
        tensors.Update(count.Read());
    }
}
