// What happens around a native call.
//
// As in TorchSharp, nothing keeps a wrapper alive once its handle has been read. Unlike TorchSharp,
// the stand-in notes the handles in use, so that a race is seen even when it does no harm.
using System.Runtime.InteropServices;

namespace TorchSharp.PInvoke;

static class Calls
{
    const int MostThreads = 256;
    const int MostOperands = 4;
    static readonly nint[] inUse = new nint[MostThreads * MostOperands];

    static Span<nint> Operands =>
        inUse.AsSpan(Environment.CurrentManagedThreadId % MostThreads * MostOperands, MostOperands);

    // The handle is in use until this thread's next Finish.
    public static nint Lend(nint handle)
    {
        if (handle == 0) throw new InvalidOperationException("it has been disposed");
        Operands[Math.Max(0, Operands.IndexOf(0))] = handle;
        return handle;
    }

    public static void Finish()
    {
        Operands.Clear();
        nint error = THSTorch_get_and_reset_last_err();
        if (error != 0) throw new ExternalException(Marshal.PtrToStringUTF8(error));
    }

    public static torch.Tensor Wrap(nint result)
    {
        if (result == 0) Finish();
        Operands.Clear();
        return result == 0 ? null : new torch.Tensor(result);
    }

    public static void FailIfInUse(nint handle)
    {
        if (inUse.AsSpan().Contains(handle)) Environment.FailFast("freed while in use");
    }
}
