// A stand-in for TorchSharp, on real libtorch. Its names are TorchSharp's, those of private fields
// too, and so are the objects that each call leaves behind. Every tensor is of floats.
//
// This file has the life of a tensor.
global using static TorchSharp.PInvoke.Calls;
global using static TorchSharp.PInvoke.NativeMethods;

namespace TorchSharp;

public static partial class torch
{
    public partial class Tensor : IDisposable
    {
        static long _totalCount;
        static long _peakCount;
        internal nint handle;

        internal Tensor(nint handle, bool register = true)
        {
            this.handle = handle;
            _peakCount = Math.Max(_peakCount, Interlocked.Increment(ref _totalCount));
            if (register) DisposeScopeManager.ThreadSingleton.RegisterOnCurrentDisposeScope(this);
        }

        ~Tensor() => Dispose(false);

        public static long TotalCount => _totalCount;
        public static long PeakCount => _peakCount;
        public nint Handle => handle;
        public bool IsInvalid => handle == 0;
        internal DisposeScope OwningDisposeScope { get; set; }
        internal nint Lent => Lend(handle);

        public void Dispose()
        {
            Dispose(true);
            GC.SuppressFinalize(this);
        }

        protected virtual void Dispose(bool disposing)
        {
            if (handle == 0) return;
            FailIfInUse(handle);
            DisposeScopeManager.ThreadSingleton.DisposingOnCurrentScope(this);
            MoveTo(null);
            Interlocked.Decrement(ref _totalCount);
            THSTensor_dispose(MoveHandle());
        }

        // It leaves the scope that owns it, which need not be the current one.
        public Tensor MoveToOuterDisposeScope()
        {
            OwningDisposeScope?.MoveToOuter(this);
            return this;
        }

        public Tensor DetachFromDisposeScope()
        {
            OwningDisposeScope?.Detach(this);
            return this;
        }

        internal void MoveTo(DisposeScope scope)
        {
            OwningDisposeScope?.Disposables.Remove(this);
            scope?.Disposables.Add(this);
            OwningDisposeScope = scope;
        }

        internal nint MoveHandle() => Interlocked.Exchange(ref handle, 0);
    }
}

// A number that is passed to an operation becomes one of these. It joins no scope and no operation
// disposes it, so its native block waits for the finalizer.
public sealed class Scalar : IDisposable
{
    nint handle;

    Scalar(nint handle) => this.handle = handle;

    ~Scalar() => Dispose();

    internal nint Lent => Lend(handle);

    public static implicit operator Scalar(int value) => new(THSTorch_int32_to_scalar(value));
    public static implicit operator Scalar(double value) => new(THSTorch_float64_to_scalar(value));

    public void Dispose()
    {
        if (handle == 0) return;
        FailIfInUse(handle);
        THSTorch_dispose_scalar(Interlocked.Exchange(ref handle, 0));
        GC.SuppressFinalize(this);
    }
}
