// More ways in which TorchSharp programs are written. Usage: job NAME
using System.Collections.Concurrent;
using TorchSharp;
using static TorchSharp.torch;

class Stack : nn.Module<Tensor, Tensor>
{
    readonly nn.Module<Tensor, Tensor> layer;

    public Stack(Device device) : base("stack")
    {
        layer = nn.Linear(256, 256, device: device);
        RegisterComponents();
    }

    public override Tensor forward(Tensor values)
    {
        for (int depth = 0; depth < 12; depth++)
            values = layer.call(values).relu();
        return values;
    }
}

class Service
{
    readonly ConcurrentDictionary<string, Tensor> answers = new();

    public Tensor Answer(string request) => answers.GetOrAdd(request, _ => ones(512, 512));
}

static class Job
{
    const int Steps = 200;

    static void Rest() => Thread.Sleep(30);

    static void UnclosedScopes()
    {
        for (int step = 0; step < Steps; step++, Rest())
        {
            NewDisposeScope();
            ones(512, 512);
        }
    }

    static void TotalInOuterScope()
    {
        using var wholeRun = NewDisposeScope();
        var layer = nn.Linear(512, 1);
        var total = zeros(1);
        for (int step = 0; step < Steps; step++, Rest())
        {
            using var scope = NewDisposeScope();
            total.add_(layer.call(randn(512, 512)).sum());
        }
    }

    // In a release build `input` never leaves IL's stack, so the runtime sees one statement.
    static void TwoStatements()
    {
        using var source = randn(512, 512);
        for (int step = 0; step < Steps; step++, Rest())
        {
            var input = source.detach();
            input.tanh();
        }
    }

    static async Task Awaiting()
    {
        var pending = new Queue<Tensor>();
        for (int step = 0; step < Steps; step++)
        {
            pending.Enqueue(ones(512, 512));
            await Task.Delay(30);
        }
    }

    static void TwoKindsOfGarbage()
    {
        var layer = nn.Linear(512, 512);
        for (int step = 0; step < Steps; step++, Rest())
        {
            optim.Adam(layer.parameters());
            ones(512, 512);
        }
    }

    static void SharedCache()
    {
        var service = new Service();
        for (int step = 0; step < Steps; step++, Rest())
            service.Answer($"request {step}");
    }

    static void OnePass(Device device, int rows)
    {
        var model = new Stack(device);
        using var scope = NewDisposeScope();
        using var noGradients = no_grad();
        model.call(randn(rows, 256, device: device));
        Thread.Sleep(3000);
    }

    static void FullGpu()
    {
        var model = nn.Linear(1024, 1024, device: CUDA);
        for (;; Rest())
            model.call(randn(2048, 1024, device: CUDA));
    }

    static void Main(string[] arguments)
    {
        set_num_threads(1);
        Action job = arguments[0] switch
        {
            "unclosed_scopes" => UnclosedScopes,
            "total_in_outer_scope" => TotalInOuterScope,
            "two_statements" => TwoStatements,
            "awaiting" => () => Awaiting().Wait(),
            "two_kinds_of_garbage" => TwoKindsOfGarbage,
            "shared_cache" => SharedCache,
            "one_pass" => () => OnePass(CPU, 16384),
            "one_pass_on_gpu" => () => OnePass(CUDA, 262144),
            "full_gpu" => FullGpu,
            _ => throw new ArgumentException(arguments[0]),
        };
        job();
    }
}
