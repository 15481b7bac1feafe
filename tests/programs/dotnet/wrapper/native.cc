// The native half of the stand-in for TorchSharp. A handle is a pointer from `new`, which C# owns.
// All of ATen is slow to compile, so each operation's header is named.
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <torch/cuda.h>

#include <cstring>
#include <utility>

namespace {

using Tensor = at::Tensor*;
using Scalar = at::Scalar*;
using Sizes = const int64_t*;

thread_local char* last_error;

struct Place {
  int type;
  int index;

  at::Device device() const { return {at::DeviceType(type), at::DeviceIndex(index)}; }
};

Tensor to_handle(at::Tensor made) {
  return made.defined() ? new at::Tensor(std::move(made)) : nullptr;
}

}  // namespace

// No exception may reach C#. These are macros because a lambda would add frames to every stack.
#define GUARDED(statement)                \
  try {                                   \
    last_error = nullptr;                 \
    statement;                            \
  } catch (const std::exception& error) { \
    last_error = strdup(error.what());    \
  }
#define RETURN_HANDLE(tensor)       \
  GUARDED(return to_handle(tensor)) \
  return nullptr

extern "C" {

char* THSTorch_get_and_reset_last_err() { return std::exchange(last_error, nullptr); }
void THSTorch_set_num_threads(int count) { GUARDED(at::set_num_threads(count)); }
void THSGenerator_manual_seed(int64_t seed) { GUARDED(at::manual_seed(seed)); }
int THSTorchCuda_is_available() { return torch::cuda::is_available(); }

Scalar THSTorch_int32_to_scalar(int value) { return new at::Scalar(value); }
Scalar THSTorch_float64_to_scalar(double value) { return new at::Scalar(value); }
void THSTorch_dispose_scalar(Scalar scalar) { delete scalar; }

// Factories.
Tensor THSTensor_empty(Sizes sizes, size_t rank, Place place) {
  RETURN_HANDLE(at::empty({sizes, rank}, place.device()));
}
Tensor THSTensor_zeros(Sizes sizes, size_t rank, Place place) {
  RETURN_HANDLE(at::zeros({sizes, rank}, place.device()));
}
Tensor THSTensor_ones(Sizes sizes, size_t rank, Place place) {
  RETURN_HANDLE(at::ones({sizes, rank}, place.device()));
}
Tensor THSTensor_randn(Sizes sizes, size_t rank, Place place) {
  RETURN_HANDLE(at::randn({sizes, rank}, place.device()));
}
Tensor THSTensor_full(Sizes sizes, size_t rank, Scalar value, Place place) {
  RETURN_HANDLE(at::full({sizes, rank}, *value, place.device()));
}
Tensor THSTensor_new(float* data, int64_t count, void (*unpin)(void*), void* pin, Place place) {
  auto deleter = [=](void*) { unpin(pin); };
  RETURN_HANDLE(at::from_blob(data, {count}, deleter, at::kFloat).to(place.device()));
}
Tensor THSTensor_zeros_like(Tensor self) { RETURN_HANDLE(at::zeros_like(*self)); }
void THSTensor_dispose(Tensor self) { delete self; }

// Devices and values.
Place THSTensor_device(Tensor self) { return {int(self->device().type()), self->device().index()}; }
Tensor THSTensor_to_device(Tensor self, Place place) { RETURN_HANDLE(self->to(place.device())); }
void* THSTensor_data(Tensor self) { return self->data_ptr(); }

// Results that share their operand's storage.
Tensor THSTensor_conj(Tensor self) { RETURN_HANDLE(self->conj()); }
Tensor THSTensor_detach(Tensor self) { RETURN_HANDLE(self->detach()); }
Tensor THSTensor_zeros_out(Tensor self) { RETURN_HANDLE(self->zero_()); }
Tensor THSTensor_reshape(Tensor self, Sizes sizes, size_t rank) {
  RETURN_HANDLE(self->reshape({sizes, rank}));
}
Tensor THSTensor_index(Tensor self, const int64_t (*ranges)[2], int rank) {
  at::Tensor view = *self;
  GUARDED(for (int at = 0; at < rank; at++) view = view.slice(at, ranges[at][0], ranges[at][1]));
  return last_error ? nullptr : to_handle(view);
}

// Results with storage of their own.
Tensor THSTensor_relu(Tensor self) { RETURN_HANDLE(self->relu()); }
Tensor THSTensor_tanh(Tensor self) { RETURN_HANDLE(self->tanh()); }
Tensor THSTensor_sqrt(Tensor self) { RETURN_HANDLE(self->sqrt()); }
Tensor THSTensor_sum(Tensor self) { RETURN_HANDLE(self->sum()); }
Tensor THSTensor_mean(Tensor self) { RETURN_HANDLE(self->mean()); }
Tensor THSTensor_add(Tensor self, Tensor other, Scalar alpha) {
  RETURN_HANDLE(self->add(*other, *alpha));
}
Tensor THSTensor_sub(Tensor self, Tensor other) { RETURN_HANDLE(self->sub(*other)); }
Tensor THSTensor_mul(Tensor self, Tensor other) { RETURN_HANDLE(self->mul(*other)); }
Tensor THSTensor_matmul(Tensor self, Tensor other) { RETURN_HANDLE(self->matmul(*other)); }
Tensor THSTensor_mul_scalar(Tensor self, Scalar other) { RETURN_HANDLE(self->mul(*other)); }
Tensor THSTensor_div_scalar(Tensor self, Scalar other) { RETURN_HANDLE(self->div(*other)); }
Tensor THSTensor_pow_scalar(Tensor self, Scalar other) { RETURN_HANDLE(self->pow(*other)); }
Tensor THSLinalg_vector_norm(Tensor input, Scalar order) {
  RETURN_HANDLE(at::linalg_vector_norm(*input, *order));
}
Tensor THSNN_mse_loss(Tensor input, Tensor target) { RETURN_HANDLE(at::mse_loss(*input, *target)); }
Tensor THSNN_functional_linear(Tensor input, Tensor weight, Tensor bias) {
  RETURN_HANDLE(at::linear(*input, *weight, *bias));
}
Tensor THSTensor_conv2d(Tensor input, Tensor weight, Tensor bias, int64_t stride, int64_t padding) {
  RETURN_HANDLE(at::conv2d(*input, *weight, *bias, stride, padding));
}

// In place.
void THSTensor_add_(Tensor self, Tensor other, Scalar alpha) {
  GUARDED(self->add_(*other, *alpha));
}
void THSTensor_add_scalar_(Tensor self, Scalar other, Scalar alpha) {
  GUARDED(self->add_(*other, *alpha));
}
void THSTensor_sub_(Tensor self, Tensor other) { GUARDED(self->sub_(*other)); }
void THSTensor_mul_scalar_(Tensor self, Scalar other) { GUARDED(self->mul_(*other)); }
void THSTensor_clamp_(Tensor self, Scalar low, Scalar high) { GUARDED(self->clamp_(*low, *high)); }
void THSTensor_addcmul_(Tensor self, Tensor left, Tensor right, Scalar factor) {
  GUARDED(self->addcmul_(*left, *right, *factor));
}
void THSTensor_addcdiv_(Tensor self, Tensor left, Tensor right, Scalar factor) {
  GUARDED(self->addcdiv_(*left, *right, *factor));
}
void THSTensor_uniform_(Tensor self, double low, double high) {
  GUARDED(self->uniform_(low, high));
}

// Gradients.
int THSAutograd_isGradEnabled() { return c10::GradMode::is_enabled(); }
void THSAutograd_setGrad(int is_enabled) { c10::GradMode::set_enabled(is_enabled); }
void THSTensor_backward(Tensor self) { GUARDED(self->backward()); }
void THSTensor_set_requires_grad(Tensor self, int does) { GUARDED(self->requires_grad_(does)); }
Tensor THSTensor_grad(Tensor self) { RETURN_HANDLE(self->grad()); }
void THSTensor_set_grad(Tensor self, Tensor grad) {
  self->mutable_grad() = grad ? *grad : at::Tensor();
}

}  // extern "C"
