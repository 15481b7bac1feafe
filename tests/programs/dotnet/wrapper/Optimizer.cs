// An optimizer is all C#. Its state is made with it, and belongs to no scope.
using TorchSharp.Modules;
using static TorchSharp.torch;

namespace TorchSharp
{
    public static partial class torch
    {
        public static class optim
        {
            public static Adam Adam(IEnumerable<Parameter> parameters, double lr = 1e-3) => new(parameters, lr);

            public abstract class Optimizer : IDisposable
            {
                protected IList<ParamGroup> _parameter_groups = [];

                ~Optimizer() => Dispose(false);

                public abstract void zero_grad();
                public abstract Tensor step();
                protected abstract void Dispose(bool disposing);

                public void Dispose()
                {
                    Dispose(true);
                    GC.SuppressFinalize(this);
                }
            }
        }
    }
}

namespace TorchSharp.Modules
{
    public class ParamGroup
    {
        public IEnumerable<Parameter> Parameters { get; set; }
    }

    public abstract class OptimizerState(Parameter parameter)
    {
        protected Parameter _parameter = parameter;
    }

    public abstract class OptimizerHelper : optim.Optimizer
    {
        protected Utils.OrderedDict<nint, OptimizerState> _state = new();

        // It opens no scope, and leaves the wrapper that zero_() returns for each gradient.
        public override void zero_grad()
        {
            foreach (Parameter parameter in _parameter_groups.SelectMany(group => group.Parameters))
                using (Tensor gradient = parameter.grad) gradient?.zero_();
        }

        protected Tensor _step(Action<ParamGroup> update)
        {
            using IDisposable untracked = no_grad();
            using DisposeScope scope = NewDisposeScope();
            foreach (ParamGroup group in _parameter_groups) update(group);
            return null;
        }
    }

    public class Adam : OptimizerHelper
    {
        const double MeanDecay = 0.9, SquareDecay = 0.999, Epsilon = 1e-8;
        readonly double rate;

        public Adam(IEnumerable<Parameter> parameters, double lr = 1e-3)
        {
            rate = lr;
            add_param_group(new() { Parameters = parameters });
        }

        public void add_param_group(ParamGroup group)
        {
            _parameter_groups.Add(group);
            foreach (Parameter parameter in group.Parameters) _state[parameter.Handle] = new State(parameter).Initialize();
        }

        // For each parameter it makes four tensors, which its scope disposes, and eight Scalars.
        public override Tensor step() => _step(group =>
        {
            foreach (Parameter parameter in group.Parameters)
            {
                if (parameter.grad is not Tensor gradient) continue;
                var state = (State)_state[parameter.Handle];
                state.step++;
                double Filled(double decay) => 1 - Math.Pow(decay, state.step);

                Tensor mean = state.exp_avg.mul_(MeanDecay).add_(gradient, 1 - MeanDecay);
                Tensor square = state.exp_avg_sq.mul_(SquareDecay).addcmul_(gradient, gradient.conj(), 1 - SquareDecay);
                Tensor spread = square.sqrt() / Math.Sqrt(Filled(SquareDecay));
                parameter.addcdiv_(mean, spread.add_(Epsilon), -rate / Filled(MeanDecay));
            }
        });

        protected override void Dispose(bool disposing)
        {
            foreach (State state in _state.Values) state.Dispose();
        }

        public sealed class State(Parameter parameter) : OptimizerState(parameter), IDisposable
        {
            public long step;
            public Tensor exp_avg, exp_avg_sq;

            internal State Initialize()
            {
                exp_avg = zeros_like(_parameter).DetachFromDisposeScope();
                exp_avg_sq = zeros_like(_parameter).DetachFromDisposeScope();
                return this;
            }

            public void Dispose()
            {
                exp_avg.Dispose();
                exp_avg_sq.Dispose();
            }
        }
    }
}
