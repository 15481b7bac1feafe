using System;

namespace Memwhy
{
    // With --force-gc: collects when live native bytes, or TorchSharp's tensors, have risen. Going by
    // RSS would ratchet up, as freed pages stay resident.
    sealed class Pressure
    {
        const double RestPerPause = 50;
        const double RestPerStall = 10;  // Less, as the other threads went on working.
        const double RestPerCount = 200;
        const double LongestStall = 1;

        delegate long LiveBytes();

        readonly Collector collector = new Collector();
        readonly TensorCount count;
        readonly LiveBytes inLargeBlocks;
        readonly Level bytes = new Level(32 << 20);
        readonly Level tensors = new Level(64);
        long inSmallBlocks;
        double nextCount;
        double nextCollection;
        double nextFullCollection;

        Pressure(TensorCount count, LiveBytes inLargeBlocks)
        {
            this.count = count;
            this.inLargeBlocks = inLargeBlocks;
        }

        // Only that option loads the profiler.
        public static Pressure IfWanted(TensorCount count)
        {
            if (!NativeCalls.AreTracked()) return null;
            LiveBytes live = Native.Find<LiveBytes>("memwhy_heap_live");
            return live != null ? new Pressure(count, live) : null;
        }

        // True while the job allocates, when it should be called again soon.
        public bool Relieve()
        {
            long before = bytes.Value + tensors.Value;
            Measure(Native.Now >= nextCount);
            if ((bytes.IsHigh || tensors.IsHigh) && Native.Now >= nextCollection && !Collector.IsForbidden)
            {
                if (!Collect(1, out nextCollection)) return false;
                if (!IsStillRaised
                    || (Native.Now >= nextFullCollection
                        && Collect(GC.MaxGeneration, out nextFullCollection)))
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

        double RestEarned => collector.Paused * RestPerPause + collector.Stalled * RestPerStall;

        // `next` is the time by which the job will have made up for the pause.
        bool Collect(int generation, out double next)
        {
            double before = RestEarned;
            bool hasCollected = collector.Collect(generation, LongestStall);
            Measure(inSmallBlocks > 16 << 20);
            next = Native.Now + RestEarned - before;
            return hasCollected;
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
}
