using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Memwhy;

// Under `memwhy run`: reports to the probe, and starts a scan when the supervisor wants to know what
// holds some blocks. It never collects. src/injected/probe/integrations/dotnet.cpp is the other side.
sealed class Searches
{
    const int MostTries = 3;

    // There is one behind each kind of root, and protocol::kMarkers counts them.
    sealed class Marker;

    delegate bool PollProbe(long collections, long tensors);
    delegate void Scan(IntPtr markerType);
    delegate void Answer(bool objectsMayHaveMoved);

    static Marker? inStaticField;
    [ThreadStatic] static Marker? inThreadStaticField;

    readonly PollProbe poll;
    readonly Scan scan;
    readonly Answer answer;

    Searches(PollProbe poll, Scan scan, Answer answer)
    {
        this.poll = poll;
        this.scan = scan;
        this.answer = answer;
        PlaceMarkers();
    }

    public static Searches? IfProbed() =>
        Native.Find<PollProbe>("memwhy_dotnet_poll") is { } poll
        && Native.Find<Scan>("memwhy_dotnet_scan") is { } scan
        && Native.Find<Answer>("memwhy_dotnet_answer") is { } answer
            ? new Searches(poll, scan, answer)
            : null;

    public void Poll(long tensors)
    {
        if (!poll(GC.CollectionCount(0), tensors)) return;
        var onStack = new Marker();
        bool hasCollected = true;
        for (int tries = 0; hasCollected && tries < MostTries; tries++)
        {
            int collections = GC.CollectionCount(0);
            scan(typeof(Marker).TypeHandle.Value);
            hasCollected = GC.CollectionCount(0) != collections;
        }
        answer(hasCollected);
        GC.KeepAlive(onStack);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void PlaceMarkers()
    {
        inStaticField ??= new Marker();
        inThreadStaticField ??= new Marker();
        GCHandle.Alloc(new Marker());
    }
}
