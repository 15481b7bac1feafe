using System.Runtime.InteropServices;

namespace Memwhy
{
    // The job's calls into native code, as native_calls.cpp sees them.
    static class NativeCalls
    {
        const string Library = "libmemwhy_dotnet.so";

        // False if the runtime did not load the profiler. The thread that asks is never held.
        [DllImport(Library, EntryPoint = "memwhy_calls_are_tracked")]
        public static extern bool AreTracked();

        // True once no call is running, and none can begin. Resume must follow in either case.
        [DllImport(Library, EntryPoint = "memwhy_calls_pause")]
        public static extern bool Pause(double longestStall, out double stalled);

        [DllImport(Library, EntryPoint = "memwhy_calls_resume")]
        public static extern void Resume();

        // True once every thread is done with the handles that it read before Resume. Each time that
        // this is asked counts as a look at the threads, so rest in between.
        [DllImport(Library, EntryPoint = "memwhy_calls_have_moved_on")]
        public static extern bool HaveMovedOn();

        // While the gate is shut, the finalizers' thread waits at the start of its next native call.
        [DllImport(Library, EntryPoint = "memwhy_calls_set_gate")]
        public static extern void SetGate(bool isShut);

        // True once that thread is waiting there.
        [DllImport(Library, EntryPoint = "memwhy_calls_await_gate")]
        public static extern bool AwaitGate(double patience);

        [DllImport(Library, EntryPoint = "memwhy_calls_nothing")]
        public static extern void DoNothing();
    }
}
