// The operations of a tensor. Each result is a new wrapper, even if its storage is not new.
using System.Runtime.CompilerServices;

namespace TorchSharp;

public static unsafe partial class torch
{
    public readonly record struct TensorIndex(long Start, long Stop)
    {
        public static implicit operator TensorIndex(Range range) => new(Bound(range.Start), Bound(range.End));

        static long Bound(Index index) => !index.IsFromEnd ? index.Value : index.Value > 0 ? -index.Value : long.MaxValue;
    }

    public partial class Tensor
    {
        public static Tensor operator +(Tensor left, Tensor right) => left.add(right);
        public static Tensor operator -(Tensor left, Tensor right) => left.sub(right);
        public static Tensor operator *(Tensor left, Tensor right) => left.mul(right);
        public static Tensor operator *(Tensor left, double right) => left.mul(right);
        public static Tensor operator /(Tensor left, double right) => left.div(right);

        public Tensor relu() => Wrap(THSTensor_relu(Lent));
        public Tensor tanh() => Wrap(THSTensor_tanh(Lent));
        public Tensor sqrt() => Wrap(THSTensor_sqrt(Lent));
        public Tensor sum() => Wrap(THSTensor_sum(Lent));
        public Tensor mean() => Wrap(THSTensor_mean(Lent));
        public Tensor zeros_like() => Wrap(THSTensor_zeros_like(Lent));
        public Tensor add(Tensor target) => add(target, 1);
        public Tensor add(Tensor target, Scalar alpha) => Wrap(THSTensor_add(Lent, target.Lent, alpha.Lent));
        public Tensor sub(Tensor target) => Wrap(THSTensor_sub(Lent, target.Lent));
        public Tensor mul(Tensor target) => Wrap(THSTensor_mul(Lent, target.Lent));
        public Tensor mul(Scalar target) => Wrap(THSTensor_mul_scalar(Lent, target.Lent));
        public Tensor div(Scalar target) => Wrap(THSTensor_div_scalar(Lent, target.Lent));
        public Tensor pow(Scalar exponent) => Wrap(THSTensor_pow_scalar(Lent, exponent.Lent));

        // Unoptimized code keeps its operands alive, which would hide races from a short test.
        [MethodImpl(MethodImplOptions.AggressiveOptimization)]
        public Tensor matmul(Tensor target) => Wrap(THSTensor_matmul(Lent, target.Lent));

        // Views.
        public Tensor this[params TensorIndex[] indices] => index(indices);
        public Tensor conj() => Wrap(THSTensor_conj(Lent));
        public Tensor detach() => Wrap(THSTensor_detach(Lent));

        public Tensor index(params TensorIndex[] indices)
        {
            fixed (TensorIndex* first = indices) return Wrap(THSTensor_index(Lent, first, indices.Length));
        }

        public Tensor reshape(params long[] shape)
        {
            fixed (long* first = shape) return Wrap(THSTensor_reshape(Lent, first, shape.Length));
        }

        // In place.
        public Tensor add_(Tensor target) => add_(target, 1);
        public Tensor add_(Scalar scalar) => add_(scalar, 1);
        public Tensor add_(Tensor target, Scalar alpha) { THSTensor_add_(Lent, target.Lent, alpha.Lent); Finish(); return this; }
        public Tensor add_(Scalar scalar, Scalar alpha) { THSTensor_add_scalar_(Lent, scalar.Lent, alpha.Lent); Finish(); return this; }
        public Tensor sub_(Tensor target) { THSTensor_sub_(Lent, target.Lent); Finish(); return this; }
        public Tensor mul_(Scalar target) { THSTensor_mul_scalar_(Lent, target.Lent); Finish(); return this; }
        public Tensor clamp_(Scalar min, Scalar max) { THSTensor_clamp_(Lent, min.Lent, max.Lent); Finish(); return this; }
        public Tensor addcmul_(Tensor left, Tensor right, Scalar value) { THSTensor_addcmul_(Lent, left.Lent, right.Lent, value.Lent); Finish(); return this; }
        public Tensor addcdiv_(Tensor left, Tensor right, Scalar value) { THSTensor_addcdiv_(Lent, left.Lent, right.Lent, value.Lent); Finish(); return this; }
        public Tensor uniform_(double from, double to) { THSTensor_uniform_(Lent, from, to); Finish(); return this; }

        // Unlike the others, it returns a second wrapper, which the caller has to dispose.
        public Tensor zero_() => Wrap(THSTensor_zeros_out(Lent));

        // Gradients.
        public void backward() { THSTensor_backward(Lent); Finish(); }
        public Tensor with_requires_grad(bool does = true) { THSTensor_set_requires_grad(Lent, does ? 1 : 0); Finish(); return this; }

        public Tensor grad
        {
            get => Wrap(THSTensor_grad(Lent));
            set { THSTensor_set_grad(Lent, value?.Lent ?? 0); Finish(); }
        }

        // Devices and values.
        public Device device => new(Place.Type, Place.Index);
        public Tensor to(Device device) => Wrap(THSTensor_to_device(Lent, device.Place));
        public Tensor cpu() => to(CPU);
        public Tensor cuda() => to(CUDA);

        PInvoke.Place Place
        {
            get { var place = THSTensor_device(Lent); Finish(); return place; }
        }

        // From a GPU, it leaves an undisposed copy behind.
        public T item<T>() where T : unmanaged
        {
            Tensor local = Place.Type == DeviceType.CPU ? this : cpu();
            T value = *(T*)THSTensor_data(local.Lent);
            Finish();
            GC.KeepAlive(local);
            return value;
        }
    }

    public static class linalg
    {
        // It reads the input's handle, makes a Scalar, and only then uses the handle.
        [MethodImpl(MethodImplOptions.AggressiveOptimization)]
        public static Tensor vector_norm(Tensor input, double ord = 2) =>
            Wrap(THSLinalg_vector_norm(input.Lent, ((Scalar)ord).Lent));
    }
}
