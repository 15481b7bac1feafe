// A module finds its parts among its own fields.
using System.Reflection;
using System.Runtime.CompilerServices;
using TorchSharp.Modules;
using TorchSharp.Utils;

namespace TorchSharp;

public static class ModuleExtensionMethods
{
    public static T to<T>(this T module, torch.Device device) where T : torch.nn.Module => (T)module._to(device);
}

public static partial class torch
{
    public static class nn
    {
        public static Parameter Parameter(Tensor data) => new(data);

        public static Linear Linear(long inputSize, long outputSize, Device device = null) => new(inputSize, outputSize, device);

        public static Conv2d Conv2d(long in_channels, long out_channels, long kernel_size, long stride = 1, long padding = 0, Device device = null) =>
            new(in_channels, out_channels, kernel_size, stride, padding, device);

        public static class functional
        {
            public static Tensor mse_loss(Tensor input, Tensor target) => Wrap(THSNN_mse_loss(input.Lent, target.Lent));

            public static Tensor linear(Tensor input, Tensor weights, Tensor bias) =>
                Wrap(THSNN_functional_linear(input.Lent, weights.Lent, bias.Lent));

            internal static Tensor conv2d(Tensor input, Tensor weight, Tensor bias, long stride, long padding) =>
                Wrap(THSTensor_conv2d(input.Lent, weight.Lent, bias.Lent, stride, padding));
        }

        public class Module(string name) : IDisposable
        {
            protected OrderedDict<string, Module> _internal_submodules = new();
            protected OrderedDict<string, Parameter> _internal_params = new();
            protected string name = name;

            FieldInfo[] Fields => GetType().GetFields(BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic);

            // The sequence is lazy, so whoever keeps it keeps the module.
            public IEnumerable<Parameter> parameters() =>
                _internal_params.Values.Concat(_internal_submodules.Values.SelectMany(part => part.parameters()));

            public void zero_grad()
            {
                foreach (Parameter parameter in parameters())
                    using (parameter.grad) parameter.grad = null;
            }

            public void Dispose()
            {
                foreach (Parameter parameter in parameters()) parameter.Dispose();
            }

            protected void RegisterComponents()
            {
                foreach (FieldInfo field in Fields)
                {
                    object value = field.GetValue(this);
                    if (value is Module part) _internal_submodules[field.Name] = part;
                    if (value is Parameter parameter) _internal_params[field.Name.TrimStart('_')] = parameter;
                }
            }

            // Each parameter that has to move is replaced, and the old one is disposed.
            internal Module _to(Device device)
            {
                using IDisposable untracked = no_grad();
                foreach (Module part in _internal_submodules.Values) part._to(device);
                foreach (FieldInfo field in Fields)
                    if (field.GetValue(this) is Parameter old && old.device.type != device.type)
                        using (old) field.SetValue(this, Parameter(old.to(device)).DetachFromDisposeScope());
                RegisterComponents();
                return this;
            }
        }

        public abstract class Module<T, TResult>(string name) : Module(name)
        {
            public abstract TResult forward(T input);

            // TorchSharp's runs hooks too, which keeps its frame on the stack.
            [MethodImpl(MethodImplOptions.NoInlining)]
            public TResult call(T input) => forward(input);
        }
    }
}
