using System;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Memwhy;

// Collects from our thread, without freeing a tensor under the job's feet.
//
// Once a wrapper has passed its handle to native code, it may be garbage while that call still runs.
// A job with one thread never notices, since its own collections come only when it allocates. Ours
// come at any time, so the finalizers wait until the job has allocated again, or is idle.
sealed class Collector
{
    const double LongestWait = 10;
    const double IdleTime = 0.1;
    const GCCollectionMode Aggressive = (GCCollectionMode)3;

    // The newest finalizable object is finalized first, and this one holds up the rest.
    sealed class Gate
    {
        public static volatile bool IsShut;
        public static volatile bool IsReached;

        ~Gate()
        {
            IsReached = true;
            while (IsShut) Thread.Sleep(1);
        }
    }

    readonly Func<bool, long> allocatedBytes = (Func<bool, long>)Delegate.CreateDelegate(
        typeof(Func<bool, long>), typeof(GC), "GetTotalAllocatedBytes");
    readonly Func<long> allocatedByUs = (Func<long>)Delegate.CreateDelegate(
        typeof(Func<long>), typeof(GC), "GetAllocatedBytesForCurrentThread");

    // From .NET 7, a collection can give back the pages that dead objects leave.
    public static bool CanCompact => Enum.IsDefined(typeof(GCCollectionMode), Aggressive);

    // A collection would break that promise to the job.
    public static bool IsForbidden => GCSettings.LatencyMode == GCLatencyMode.NoGCRegion;

    // The seconds for which the job has been paused, in all.
    public double Paused { get; private set; }

    // The heap's size after the last collection, if that compacted it. Otherwise 0.
    public long CompactedBytes { get; private set; }

    // It returns when the finalizers have run.
    public void Collect(int generation, bool compact = false)
    {
        CompactedBytes = 0;
        Gate.IsReached = false;
        Gate.IsShut = true;
        try
        {
            double start = Native.Now;
            DropGate();
            GC.Collect(0);
            Paused += Native.Now - start;
            while (!Gate.IsReached && Native.Now < start + LongestWait) Thread.Sleep(1);
            if (generation > 0 && Gate.IsReached)
            {
                start = Native.Now;
                GC.Collect(generation, compact ? Aggressive : GCCollectionMode.Forced, true, compact);
                if (compact) CompactedBytes = GC.GetTotalMemory(false);
                Paused += Native.Now - start;
            }
            AwaitEndOfNativeCall();
        }
        finally
        {
            Gate.IsShut = false;
        }
        GC.WaitForPendingFinalizers();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void DropGate() => _ = new Gate();

    // Our thread allocates too, as when a native function is first called.
    long AllocatedByJob => allocatedBytes(true) - allocatedByUs();

    void AwaitEndOfNativeCall()
    {
        long allocated = AllocatedByJob;
        int collections = GC.CollectionCount(0);
        double start = Native.Now;
        double since = start;
        double worked = Native.ProcessorTime;
        for (int rest = 1; Native.Now < start + LongestWait; rest = Math.Min(2 * rest, 16))
        {
            Thread.Sleep(rest);
            if (AllocatedByJob != allocated || GC.CollectionCount(0) != collections) return;
            if (Native.Now < since + IdleTime) continue;
            if (Native.ProcessorTime - worked < IdleTime / 20) return;
            since = Native.Now;
            worked = Native.ProcessorTime;
        }
    }
}
