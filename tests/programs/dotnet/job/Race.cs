// Jobs that dispose nothing, and are safe alone because they allocate too little to cause a
// collection. Each prints how many wrong results it got, and how many collections there were.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using TorchSharp;

static class Race
{
    static volatile string status;
    static int wrong;

    [DllImport("libc.so.6")]
    static extern int pause();

    // The runtime does not report a native call from a method that it has inlined.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Wait() => pause();

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static void Listen() => Wait();

    static bool IsInPause(string task)
    {
        try { return File.ReadAllText($"{task}/syscall").StartsWith("34 "); }
        catch (IOException) { return false; }  // That thread has ended.
    }

    // It runs until there have been so many collections, or for so many steps.
    public static void Run(string company, int collections, int steps)
    {
        torch.Tensor input = torch.ones(2048, 128), weight = torch.full(128, 128, 1f / 128);
        void Check()
        {
            if (Step(input, weight) != 1) Interlocked.Increment(ref wrong);
        }

        Action other = company switch
        {
            "nobody" => () => Thread.Sleep(Timeout.Infinite),
            "logger" => () => { status = $"at {Stopwatch.GetTimestamp()}"; Thread.Sleep(2); },
            "loader" => () => { torch.full(1024, 512, 7f).Dispose(); Thread.Sleep(3); },
            "trainer" => Check,
            "listener" => Listen,
            _ => throw new ArgumentException(company),
        };
        bool isDone = false;
        var thread = new Thread(() => { while (!Volatile.Read(ref isDone)) other(); }) { IsBackground = true };
        thread.Start();
        while (company == "listener" && !Directory.GetDirectories("/proc/self/task").Any(IsInPause))
            Thread.Sleep(20);
        int before = GC.CollectionCount(0);  // Loading libtorch is enough to make memwhy force one.
        for (int step = 0; step < steps && GC.CollectionCount(0) - before < collections; step++)
        {
            Check();
            if (company == "listener") Thread.Sleep(100);
        }
        Volatile.Write(ref isDone, true);
        if (company is "loader" or "trainer") thread.Join();
        Console.WriteLine($"{wrong} {GC.CollectionCount(0) - before}");
    }

    // The norm is the largest element. It uses its operand's handle one native call after reading it.
    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static float Step(torch.Tensor input, torch.Tensor weight) =>
        torch.linalg.vector_norm(input.matmul(weight).matmul(weight).matmul(weight), double.PositiveInfinity).item<float>();
}
