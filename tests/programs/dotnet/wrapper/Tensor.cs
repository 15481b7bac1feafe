// Stands in for TorchSharp: its assembly's name and its public count, over the real libtorch that
// the variable LIBTORCH names.
using System.Runtime.InteropServices;

namespace TorchSharp;

#pragma warning disable CS8981 // The lower-case name is TorchSharp's.
public static class torch
{
    public enum DeviceType { CPU = 0, META = 14 }

    static torch() => NativeLibrary.SetDllImportResolver(
        typeof(torch).Assembly,
        (_, _, _) => NativeLibrary.Load(Environment.GetEnvironmentVariable("LIBTORCH")));

    [DllImport("torch")]
    static extern int aoti_torch_empty_strided(
        long rank, in long size, in long stride, int type, DeviceType device, int index, out IntPtr made);

    [DllImport("torch")]
    static extern int aoti_torch_zero_(IntPtr tensor);

    [DllImport("torch")]
    static extern int aoti_torch_delete_tensor_object(IntPtr tensor);

    public static Tensor zeros(long bytes, DeviceType device = DeviceType.CPU)
    {
        int error = aoti_torch_empty_strided(1, bytes, 1, 0, device, 0, out IntPtr handle);
        if (error != 0 || aoti_torch_zero_(handle) != 0) throw new ExternalException("libtorch failed");
        return new Tensor(handle);
    }

    public sealed class Tensor : IDisposable
    {
        static long count;
        readonly IntPtr handle;

        internal Tensor(IntPtr handle)
        {
            this.handle = handle;
            Interlocked.Increment(ref count);
        }

        ~Tensor() => Dispose();

        public static long TotalCount => count;

        public void Dispose()
        {
            GC.SuppressFinalize(this);
            Interlocked.Decrement(ref count);
            aoti_torch_delete_tensor_object(handle);
        }
    }
}
