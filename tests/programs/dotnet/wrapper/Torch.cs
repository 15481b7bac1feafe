// Devices, settings, and the functions that make a tensor from nothing.
using System.Runtime.InteropServices;
using TorchSharp.PInvoke;

namespace TorchSharp;

public enum DeviceType { CPU = 0, CUDA = 1, META = 14 }

sealed class AutoGradMode : IDisposable
{
    readonly int before = THSAutograd_isGradEnabled();

    public AutoGradMode(bool enabled) => THSAutograd_setGrad(enabled ? 1 : 0);

    public void Dispose() => THSAutograd_setGrad(before);
}

public static unsafe partial class torch
{
    static torch() => LoadNativeBackend();

    static void LoadNativeBackend() => NativeLibrary.Load("LibTorchSharp", typeof(torch).Assembly, null);

    public class Device(DeviceType deviceType, int index = -1)
    {
        public DeviceType type { get; } = deviceType;
        public int index { get; } = index;
        internal Place Place => new(type, index);

        public static implicit operator Device(string description) => device(description);
    }

    public static class cuda
    {
        public static bool is_available() => THSTorchCuda_is_available() != 0;
    }

    public static readonly Device CPU = new(DeviceType.CPU);
    public static readonly Device META = new(DeviceType.META);
    public static Device CUDA { get; } = new(DeviceType.CUDA);

    public static Device device(DeviceType deviceType, int index = -1) => new(deviceType, index);

    public static Device device(string description)
    {
        string[] parts = description.Split(':');
        return new(Enum.Parse<DeviceType>(parts[0], ignoreCase: true), parts.Length > 1 ? int.Parse(parts[1]) : -1);
    }

    public static void manual_seed(long seed) { THSGenerator_manual_seed(seed); Finish(); }
    public static void set_num_threads(int num) { THSTorch_set_num_threads(num); Finish(); }
    public static IDisposable no_grad() => new AutoGradMode(false);
    public static DisposeScope NewDisposeScope() => DisposeScopeManager.ThreadSingleton.NewDisposeScope();

    public static Tensor empty(long[] size, Device device = null) => _create(&THSTensor_empty, size, device);
    public static Tensor zeros(long[] size, Device device = null) => _create(&THSTensor_zeros, size, device);
    public static Tensor zeros(long size, Device device = null) => _create(&THSTensor_zeros, stackalloc[] { size }, device);
    public static Tensor zeros(long rows, long columns, Device device = null) => _create(&THSTensor_zeros, stackalloc[] { rows, columns }, device);
    public static Tensor ones(long rows, long columns, Device device = null) => _create(&THSTensor_ones, stackalloc[] { rows, columns }, device);
    public static Tensor randn(long[] size, Device device = null) => _create(&THSTensor_randn, size, device);
    public static Tensor randn(long rows, long columns, Device device = null) => _create(&THSTensor_randn, stackalloc[] { rows, columns }, device);
    public static Tensor randn(long dim0, long dim1, long dim2, long dim3, Device device = null) => _create(&THSTensor_randn, stackalloc[] { dim0, dim1, dim2, dim3 }, device);
    public static Tensor zeros_like(Tensor input) => input.zeros_like();

    public static Tensor full(long rows, long columns, Scalar value, Device device = null)
    {
        long* size = stackalloc[] { rows, columns };
        return Wrap(THSTensor_full(size, 2, value.Lent, (device ?? CPU).Place));
    }

    // On the CPU, its storage is a pinned copy of the array, in the managed heap.
    public static Tensor tensor(float[] rawArray, Device device = null)
    {
        var pin = GCHandle.Alloc(rawArray.Clone(), GCHandleType.Pinned);
        return Wrap(THSTensor_new((float*)pin.AddrOfPinnedObject(), rawArray.Length, &Unpin, (nint)pin, (device ?? CPU).Place));

        [UnmanagedCallersOnly]
        static void Unpin(nint pin) => GCHandle.FromIntPtr(pin).Free();
    }

    // A factory that runs out of memory collects and tries again. Other operations just throw.
    static Tensor _create(delegate*<long*, nint, Place, nint> factory, ReadOnlySpan<long> size, Device device)
    {
        fixed (long* first = size)
            for (bool hasCollected = false; ; hasCollected = true)
            {
                nint made = factory(first, size.Length, (device ?? CPU).Place);
                if (made != 0 || hasCollected) return Wrap(made);
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
    }
}
