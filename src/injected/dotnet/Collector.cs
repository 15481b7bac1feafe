using System;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Memwhy
{
    // Collects from our thread, and tries not to free a tensor under the job's feet.
    //
    // Once a wrapper has given out its raw handle, it may be garbage while the handle is still in use.
    // The job's own collections come when it allocates or asks, but ours could come at any time. So:
    //
    //   1. The job's threads are held between native calls. If that fails, nothing is collected.
    //   2. The collection runs, and the finalizers that it causes wait at a gate.
    //   3. The threads go on. The gate opens when they are done with the handles that they had read.
    //
    // Step 3 is a guess, as a handle can be kept for any time. That is why the user must ask for this.
    sealed class Collector
    {
        const double LongestWaitForFinalizer = 0.1;
        const double LongestWaitForAllocation = 10;
        const double LongestWaitForCalls = 60;
        const double IdleTime = 0.1;
        const int Decoys = 1024;

        // The gate stops a finalizer only at a native call, and the framework's own free() is not seen
        // as one. The newest garbage is finalized first, so these reach the gate before the job's does.
        // If an older generation is collected too, each of its dead objects sends one to the back.
        sealed class Decoy
        {
            ~Decoy() => NativeCalls.DoNothing();
        }

        readonly Func<bool, long> allocatedBytes = (Func<bool, long>)Delegate.CreateDelegate(
            typeof(Func<bool, long>), typeof(GC), "GetTotalAllocatedBytes");
        readonly Func<long> allocatedByUs = (Func<long>)Delegate.CreateDelegate(
            typeof(Func<long>), typeof(GC), "GetAllocatedBytesForCurrentThread");

        // A collection would break that promise to the job.
        public static bool IsForbidden => GCSettings.LatencyMode == GCLatencyMode.NoGCRegion;

        // The seconds for which the whole job has been paused, in all.
        public double Paused { get; private set; }

        // The seconds for which some threads were held until the others' calls had ended, in all.
        public double Stalled { get; private set; }

        // It returns when the finalizers have run, or false if there was no safe moment to collect.
        public bool Collect(int generation, double longestStall)
        {
            if (!NativeCalls.AreTracked()) return false;
            GC.WaitForPendingFinalizers();
            try
            {
                try
                {
                    bool isPaused = NativeCalls.Pause(longestStall, out double stalled);
                    Stalled += stalled;
                    if (!isPaused || IsForbidden) return false;
                    CollectBehindGate(generation);
                }
                finally
                {
                    NativeCalls.Resume();
                }
                AwaitEndOfHandles(generation);
            }
            finally
            {
                NativeCalls.SetGate(isShut: false);
            }
            GC.WaitForPendingFinalizers();
            return true;
        }

        // An older generation's finalizers would run before the decoys', so the youngest goes first.
        void CollectBehindGate(int generation)
        {
            double start = Native.Now;
            NativeCalls.SetGate(isShut: true);
            DropDecoys();
            GC.Collect(0);
            if (NativeCalls.AwaitGate(LongestWaitForFinalizer)) GC.Collect(generation);
            Paused += Native.Now - start;
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void DropDecoys()
        {
            for (int made = 0; made < Decoys; made++) new Decoy();
        }

        void AwaitEndOfHandles(int generation)
        {
            long allocated = AllocatedByJob;
            int collections = GC.CollectionCount(generation);
            double start = Native.Now;
            // A collection of the job's own would have finalized the same objects, and it may be waiting.
            while (GC.CollectionCount(generation) == collections && Native.Now < start + LongestWaitForCalls)
            {
                Thread.Sleep(1);
                if (NativeCalls.HaveMovedOn()) break;
            }
            AwaitAllocation(allocated);
        }

        // Our thread allocates too, as when a native function is first called.
        long AllocatedByJob => allocatedBytes(true) - allocatedByUs();

        // A job with one thread may use a handle for any number of calls, as long as it allocates nothing.
        void AwaitAllocation(long allocated)
        {
            int collections = GC.CollectionCount(0);
            double start = Native.Now;
            double since = start;
            double worked = Native.ProcessorTime;
            for (int rest = 1; Native.Now < start + LongestWaitForAllocation; rest = Math.Min(2 * rest, 16))
            {
                if (AllocatedByJob != allocated || GC.CollectionCount(0) != collections) return;
                Thread.Sleep(rest);
                if (Native.Now < since + IdleTime) continue;
                if (Native.ProcessorTime - worked < IdleTime / 20) return;
                since = Native.Now;
                worked = Native.ProcessorTime;
            }
        }
    }
}
