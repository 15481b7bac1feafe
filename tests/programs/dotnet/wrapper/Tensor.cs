// Stands in for TorchSharp, over the real libtorch that the variable LIBTORCH names. It has the
// assembly's name, its public count, and its way of passing raw handles to native code.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace TorchSharp;

#pragma warning disable CS8981 // The lower-case name is TorchSharp's.
public static unsafe class torch
{
    public enum DeviceType { CPU = 0, META = 14 }

    const int Byte = 0;
    const int Float = 6;

    // The operands of each thread's running operation, so that a race is seen even when it does no harm.
    static readonly IntPtr[] inUse = new IntPtr[256];

    static torch() => NativeLibrary.SetDllImportResolver(
        typeof(torch).Assembly,
        (_, _, _) => NativeLibrary.Load(Environment.GetEnvironmentVariable("LIBTORCH")));

    [DllImport("torch")]
    static extern int aoti_torch_empty_strided(
        long rank, long* sizes, long* strides, int type, DeviceType device, int index, out IntPtr made);

    [DllImport("torch")]
    static extern int aoti_torch_zero_(IntPtr tensor);

    [DllImport("torch")]
    static extern int aoti_torch_cpu_mm_out(IntPtr product, IntPtr left, IntPtr right);

    [DllImport("torch")]
    static extern int aoti_torch_get_data_ptr(IntPtr tensor, out float* data);

    [DllImport("torch")]
    static extern int aoti_torch_delete_tensor_object(IntPtr tensor);

    static void Check(int error)
    {
        if (error != 0) throw new ExternalException("libtorch failed");
    }

    static IntPtr Empty(long rows, long columns, int type, DeviceType device = DeviceType.CPU)
    {
        long* sizes = stackalloc long[] { rows, columns };
        long* strides = stackalloc long[] { columns, 1 };
        Check(aoti_torch_empty_strided(2, sizes, strides, type, device, 0, out IntPtr handle));
        return handle;
    }

    public static Tensor zeros(long bytes, DeviceType device = DeviceType.CPU)
    {
        IntPtr handle = Empty(1, bytes, Byte, device);
        Check(aoti_torch_zero_(handle));
        return new Tensor(handle, 1, bytes);
    }

    public static Tensor full(int rows, int columns, float value)
    {
        IntPtr handle = Empty(rows, columns, Float);
        Check(aoti_torch_get_data_ptr(handle, out float* data));
        new Span<float>(data, rows * columns).Fill(value);
        return new Tensor(handle, rows, columns);
    }

    public sealed class Tensor : IDisposable
    {
        static long count;
        readonly IntPtr handle;
        readonly long rows;
        readonly long columns;

        internal Tensor(IntPtr handle, long rows, long columns)
        {
            (this.handle, this.rows, this.columns) = (handle, rows, columns);
            Interlocked.Increment(ref count);
        }

        ~Tensor() => Dispose();

        public static long TotalCount => count;

        // Nothing keeps either operand alive once its fields have been read. The handles are used
        // one native call later, as they are in TorchSharp's operations that take a number.
        [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
        public Tensor matmul(Tensor other)
        {
            (IntPtr left, IntPtr right, long height, long width) = (handle, other.handle, rows, other.columns);
            int slot = 2 * Environment.CurrentManagedThreadId;
            (inUse[slot], inUse[slot + 1]) = (left, right);
            IntPtr product = Empty(height, width, Float);
            Check(aoti_torch_cpu_mm_out(product, left, right));
            (inUse[slot], inUse[slot + 1]) = (0, 0);
            return new Tensor(product, height, width);
        }

        public float last()
        {
            Check(aoti_torch_get_data_ptr(handle, out float* data));
            float value = data[rows * columns - 1];
            GC.KeepAlive(this);
            return value;
        }

        public void Dispose()
        {
            if (inUse.Contains(handle)) Environment.FailFast("freed while in use");
            GC.SuppressFinalize(this);
            Interlocked.Decrement(ref count);
            aoti_torch_delete_tensor_object(handle);
        }
    }
}
