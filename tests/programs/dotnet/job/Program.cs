// One way to use native memory for each argument. It prints the most buffers or tensors that were
// live at once.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using TorchSharp;

if (args[0] == "race")
{
    Race.Run(args[1], int.Parse(args[2]), int.Parse(args[3]));
    return;
}

const int MiB = 1 << 20;
var kept = new List<object>();
long most = 0;
Action<int> work = args[0] switch
{
    "undisposed" => _ => Model.Forward(2 * MiB),
    "beside_disposed" => _ => { using var input = Model.Forward(MiB); Model.Forward(2 * MiB); },
    "small" => _ => Repeat(64, () => Model.Forward(MiB / 32)),
    "disposed" => _ => Model.Forward(2 * MiB).Dispose(),
    "listed" => _ => kept.Add(Model.Forward(2 * MiB)),
    "in_static" => _ => Roots.InStatic.Add(Model.Forward(2 * MiB)),
    "in_thread_static" => _ => (Roots.InThreadStatic ??= []).Add(Model.Forward(2 * MiB)),
    "in_handles" => _ => GCHandle.Alloc(Model.Forward(2 * MiB)),
    "in_weak_table" => step => { kept.Add(new()); Roots.Table.Add(kept[step], Model.Forward(2 * MiB)); },
    "in_task" => _ => Roots.KeepWhileAwaiting(Model.Forward(2 * MiB)),
    "listed_and_collected" => _ => { kept.Add(Model.Forward(2 * MiB)); GC.Collect(); },
    "weakly_listed" => _ => kept.Add(new WeakReference(Model.Forward(2 * MiB))),
    "in_dead_lists" => _ => GC.KeepAlive(new List<object> { Model.Forward(2 * MiB) }),
    "partly_listed" => step => { var made = Model.Forward(2 * MiB); if (step % 3 == 0) kept.Add(made); },
    "chained" => _ => { Roots.Total = Roots.Total.Add(2 * MiB); Roots.Total = Roots.Total.Move(); },
    "lost" => _ => GC.SuppressFinalize(Model.Forward(2 * MiB)),
    "collected" => step => { Model.Forward(2 * MiB); if (step % 60 == 59) GC.Collect(); },
    "managed" => _ => Repeat(256, () => kept.Add(new string('x', 4096))),
    "in_use" => _ => Model.Forward(8 * MiB).Compute(),
    "used_late" => _ => Model.UseLate(2 * MiB),
    "tensors" => _ => Model.Embed(torch.CPU),
    "scoped_tensors" => _ => kept.Add(Model.Embed(torch.CPU)),
    "meta_tensors" => _ => Repeat(20, () => Model.Embed(torch.META)),
    _ => throw new ArgumentException(args[0]),
};
for (int step = 0; step < 170; step++)
{
    work(step);
    most = Math.Max(most, args[0].EndsWith("tensors") ? Model.Tensors() : Buffer.Count);
    if (args[0] != "in_use") Thread.Sleep(30);
}
Console.WriteLine(most);
GC.KeepAlive(kept);

static void Repeat(int times, Action action)
{
    for (int time = 0; time < times; time++) action();
}

static class Roots
{
    public static Chain Total = new(0);
    public static readonly List<object> InStatic = [];
    [ThreadStatic] public static List<object> InThreadStatic;
    public static readonly ConditionalWeakTable<object, object> Table = [];

    public static async void KeepWhileAwaiting(object kept)
    {
        await Task.Delay(TimeSpan.FromHours(1));
        GC.KeepAlive(kept);
    }
}

// As a running total: each link owns the one before it, in native memory alone.
sealed unsafe class Chain(IntPtr head)
{
    ~Chain() => head = 0;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public Chain Add(int bytes)
    {
        var link = (IntPtr*)NativeMemory.AllocZeroed(32);
        (link[0], link[1]) = (head, (IntPtr)NativeMemory.Alloc((nuint)bytes));
        NativeMemory.Fill((void*)link[1], (nuint)bytes, 1);
        head = (IntPtr)link;
        return this;
    }

    // The old wrapper is disposed.
    public Chain Move()
    {
        var next = new Chain(head);
        head = 0;
        GC.SuppressFinalize(this);
        return next;
    }
}

static class Model
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static Buffer Forward(int bytes) => new(bytes);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static object Embed(torch.Device device) => torch.zeros(512, 1024, device: device);

    // As torch.stack does with a lazy sequence: it reads every handle long before it uses any.
    public static void UseLate(int bytes)
    {
        long before = Buffer.Count;
        for (int made = 0; made < 16; made++)
        {
            Forward(bytes / 16);
            Thread.Sleep(1);
        }
        if (Buffer.Count != before + 16) Environment.FailFast("freed before its use");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Tensors() => torch.Tensor.TotalCount;
}

sealed unsafe class Buffer : IDisposable
{
    static long count;
    static IntPtr inUse;
    readonly int bytes;
    readonly void* data;

    public Buffer(int bytes)
    {
        this.bytes = bytes;
        data = NativeMemory.AlignedAlloc((nuint)bytes, 64);
        NativeMemory.Fill(data, (nuint)bytes, 1);
        Interlocked.Increment(ref count);
    }

    ~Buffer() => Dispose();

    public static long Count => count;

    [DllImport("libc.so.6")]
    static extern void memfrob(void* data, nuint bytes);

    // As in TorchSharp, nothing keeps `this` alive once its fields have been read.
    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    public void Compute()
    {
        void* buffer = data;
        nuint size = (nuint)bytes;
        Volatile.Write(ref inUse, (IntPtr)buffer);
        for (int pass = 0; pass < 8; pass++) memfrob(buffer, size);
        Volatile.Write(ref inUse, 0);
    }

    public void Dispose()
    {
        if ((IntPtr)data == Volatile.Read(ref inUse)) Environment.FailFast("freed while in use");
        GC.SuppressFinalize(this);
        Interlocked.Decrement(ref count);
        NativeMemory.AlignedFree(data);
    }
}
