// The functions of native.cc, in its order.
using System.Runtime.InteropServices;

namespace TorchSharp.PInvoke;

record struct Place(DeviceType Type, int Index);

static unsafe class NativeMethods
{
    const string Library = "LibTorchSharp";

    [DllImport(Library)] public static extern nint THSTorch_get_and_reset_last_err();
    [DllImport(Library)] public static extern void THSTorch_set_num_threads(int count);
    [DllImport(Library)] public static extern void THSGenerator_manual_seed(long seed);
    [DllImport(Library)] public static extern int THSTorchCuda_is_available();
    [DllImport(Library)] public static extern nint THSTorch_int32_to_scalar(int value);
    [DllImport(Library)] public static extern nint THSTorch_float64_to_scalar(double value);
    [DllImport(Library)] public static extern void THSTorch_dispose_scalar(nint scalar);
    [DllImport(Library)] public static extern nint THSTensor_empty(long* sizes, nint rank, Place place);
    [DllImport(Library)] public static extern nint THSTensor_zeros(long* sizes, nint rank, Place place);
    [DllImport(Library)] public static extern nint THSTensor_ones(long* sizes, nint rank, Place place);
    [DllImport(Library)] public static extern nint THSTensor_randn(long* sizes, nint rank, Place place);
    [DllImport(Library)] public static extern nint THSTensor_full(long* sizes, nint rank, nint value, Place place);
    [DllImport(Library)] public static extern nint THSTensor_new(float* data, long count, delegate* unmanaged<nint, void> unpin, nint pin, Place place);
    [DllImport(Library)] public static extern nint THSTensor_zeros_like(nint self);
    [DllImport(Library)] public static extern void THSTensor_dispose(nint self);
    [DllImport(Library)] public static extern Place THSTensor_device(nint self);
    [DllImport(Library)] public static extern nint THSTensor_to_device(nint self, Place place);
    [DllImport(Library)] public static extern void* THSTensor_data(nint self);
    [DllImport(Library)] public static extern nint THSTensor_conj(nint self);
    [DllImport(Library)] public static extern nint THSTensor_detach(nint self);
    [DllImport(Library)] public static extern nint THSTensor_zeros_out(nint self);
    [DllImport(Library)] public static extern nint THSTensor_reshape(nint self, long* sizes, nint rank);
    [DllImport(Library)] public static extern nint THSTensor_index(nint self, torch.TensorIndex* ranges, int rank);
    [DllImport(Library)] public static extern nint THSTensor_relu(nint self);
    [DllImport(Library)] public static extern nint THSTensor_tanh(nint self);
    [DllImport(Library)] public static extern nint THSTensor_sqrt(nint self);
    [DllImport(Library)] public static extern nint THSTensor_sum(nint self);
    [DllImport(Library)] public static extern nint THSTensor_mean(nint self);
    [DllImport(Library)] public static extern nint THSTensor_add(nint self, nint other, nint alpha);
    [DllImport(Library)] public static extern nint THSTensor_sub(nint self, nint other);
    [DllImport(Library)] public static extern nint THSTensor_mul(nint self, nint other);
    [DllImport(Library)] public static extern nint THSTensor_matmul(nint self, nint other);
    [DllImport(Library)] public static extern nint THSTensor_mul_scalar(nint self, nint other);
    [DllImport(Library)] public static extern nint THSTensor_div_scalar(nint self, nint other);
    [DllImport(Library)] public static extern nint THSTensor_pow_scalar(nint self, nint other);
    [DllImport(Library)] public static extern nint THSLinalg_vector_norm(nint input, nint order);
    [DllImport(Library)] public static extern nint THSNN_mse_loss(nint input, nint target);
    [DllImport(Library)] public static extern nint THSNN_functional_linear(nint input, nint weight, nint bias);
    [DllImport(Library)] public static extern nint THSTensor_conv2d(nint input, nint weight, nint bias, long stride, long padding);
    [DllImport(Library)] public static extern void THSTensor_add_(nint self, nint other, nint alpha);
    [DllImport(Library)] public static extern void THSTensor_add_scalar_(nint self, nint other, nint alpha);
    [DllImport(Library)] public static extern void THSTensor_sub_(nint self, nint other);
    [DllImport(Library)] public static extern void THSTensor_mul_scalar_(nint self, nint other);
    [DllImport(Library)] public static extern void THSTensor_clamp_(nint self, nint low, nint high);
    [DllImport(Library)] public static extern void THSTensor_addcmul_(nint self, nint left, nint right, nint factor);
    [DllImport(Library)] public static extern void THSTensor_addcdiv_(nint self, nint left, nint right, nint factor);
    [DllImport(Library)] public static extern void THSTensor_uniform_(nint self, double low, double high);
    [DllImport(Library)] public static extern int THSAutograd_isGradEnabled();
    [DllImport(Library)] public static extern void THSAutograd_setGrad(int is_enabled);
    [DllImport(Library)] public static extern void THSTensor_backward(nint self);
    [DllImport(Library)] public static extern void THSTensor_set_requires_grad(nint self, int does);
    [DllImport(Library)] public static extern nint THSTensor_grad(nint self);
    [DllImport(Library)] public static extern void THSTensor_set_grad(nint self, nint grad);
}
