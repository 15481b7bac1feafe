// .NET runs this before the job's Main, because DOTNET_STARTUP_HOOKS names it. It keeps to
// .NET Standard 2.0, so that any runtime can load it, and to C# 7, so that Mono's mcs can build it.
using System;
using System.Threading;
using Memwhy;

internal static class StartupHook
{
    // An exception from here would end the job.
    public static void Initialize()
    {
        try
        {
            new Thread(Watch) { IsBackground = true, Name = "memwhy" }.Start();
        }
        catch (Exception)
        {
        }
    }

    static void Watch()
    {
        try
        {
            var tensors = new TensorCount();
            Pressure pressure = Pressure.IfWanted(tensors);
            Reports reports = Reports.IfProbed();
            var onStack = new Reports.Marker();
            while (reports != null || pressure != null)
            {
                reports?.Send(tensors.Read());
                bool isBusy = pressure?.Relieve() ?? false;
                Thread.Sleep(isBusy ? 5 : 40);
                GC.KeepAlive(onStack);
            }
        }
        catch (Exception)
        {
            // The job runs on as it would without us.
        }
    }
}
