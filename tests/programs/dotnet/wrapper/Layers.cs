// Parameters, and the layers that own them.
using static TorchSharp.torch;

namespace TorchSharp.Modules;

public class Parameter : Tensor
{
    // It takes the handle of `data` and its place in a scope. TotalCount counts `data` for ever.
    public Parameter(Tensor data) : base(data.with_requires_grad().MoveHandle(), register: false)
    {
        MoveTo(data.OwningDisposeScope);
        data.MoveTo(null);
    }

    // A layer's parameters belong to no scope, wherever the layer was made.
    internal static Parameter OfLayer(long[] size, long inputs, Device device)
    {
        double bound = 1 / Math.Sqrt(inputs);
        return (Parameter)new Parameter(empty(size, device).uniform_(-bound, bound)).DetachFromDisposeScope();
    }
}

public sealed class Linear : nn.Module<Tensor, Tensor>
{
    Parameter _weight, _bias;

    internal Linear(long inputs, long outputs, Device device) : base(nameof(Linear))
    {
        _weight = Parameter.OfLayer([outputs, inputs], inputs, device);
        _bias = Parameter.OfLayer([outputs], inputs, device);
        RegisterComponents();
    }

    public override Tensor forward(Tensor input) => nn.functional.linear(input, _weight, _bias);
}

public abstract class Convolution(string name) : nn.Module<Tensor, Tensor>(name)
{
    protected Parameter _weight, _bias;
}

public sealed class Conv2d : Convolution
{
    readonly long stride, padding;

    internal Conv2d(long inputs, long outputs, long kernel, long stride, long padding, Device device) : base(nameof(Conv2d))
    {
        (this.stride, this.padding) = (stride, padding);
        _weight = Parameter.OfLayer([outputs, inputs, kernel, kernel], inputs * kernel * kernel, device);
        _bias = Parameter.OfLayer([outputs], inputs * kernel * kernel, device);
        RegisterComponents();
    }

    public override Tensor forward(Tensor input) => nn.functional.conv2d(input, _weight, _bias, stride, padding);
}
