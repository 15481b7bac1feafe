using System;
using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Memwhy
{
    static class Native
    {
        const string Libc = "libc.so.6";

        [StructLayout(LayoutKind.Sequential)]
        struct MallocInfo
        {
            public long Arena, Chunks, FastChunks, Mappings, Mapped, Unused, FastBytes, InUse, Free, Top;
        }

        // Before glibc 2.33, whose counts wrap at 4 GiB.
        [StructLayout(LayoutKind.Sequential)]
        struct OldMallocInfo
        {
            public uint Arena, Chunks, FastChunks, Mappings, Mapped, Unused, FastBytes, InUse, Free, Top;
        }

        [StructLayout(LayoutKind.Sequential)]
        struct Time
        {
            public long Seconds, Nanoseconds;
        }

        [DllImport("libdl.so.2")]
        static extern IntPtr dlsym(IntPtr library, string name);

        [DllImport(Libc)]
        static extern MallocInfo mallinfo2();

        [DllImport(Libc)]
        static extern OldMallocInfo mallinfo();

        [DllImport(Libc)]
        static extern int clock_gettime(int clock, out Time time);

        public static double Now => (double)Stopwatch.GetTimestamp() / Stopwatch.Frequency;

        // Of all the process's threads.
        public static double ProcessorTime =>
            clock_gettime(2, out Time time) == 0 ? time.Seconds + time.Nanoseconds * 1e-9 : 0;

        // It stalls other threads while it walks malloc's lists.
        public static long BytesInMalloc()
        {
            if (dlsym(IntPtr.Zero, "mallinfo2") == IntPtr.Zero)
            {
                OldMallocInfo old = mallinfo();
                return (long)old.InUse + old.Mapped;
            }
            MallocInfo info = mallinfo2();
            return info.InUse + info.Mapped;
        }

        // Null unless one of memwhy's libraries with that function is preloaded.
        public static T Find<T>(string name) where T : class
        {
            IntPtr function = dlsym(IntPtr.Zero, name);
            return function == IntPtr.Zero ? null : Marshal.GetDelegateForFunctionPointer<T>(function);
        }
    }
}
