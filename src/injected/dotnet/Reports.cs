using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Memwhy
{
    // Under `memwhy run`: tells the probe what the recorder needs to read the managed heap from outside.
    // src/injected/probe/integrations/dotnet.cpp is the other side.
    sealed class Reports
    {
        // There is one behind each kind of root, and protocol::kMarkers counts them.
        public sealed class Marker { }

        delegate void Report(long collections, long bytes, long tensors, IntPtr markerType);

        static Marker inStaticField;
        [ThreadStatic] static Marker inThreadStaticField;

        readonly Report report;

        Reports(Report report)
        {
            this.report = report;
            PlaceMarkers();
        }

        public static Reports IfProbed()
        {
            Report report = Native.Find<Report>("memwhy_dotnet_report");
            return report != null ? new Reports(report) : null;
        }

        public void Send(long tensors) =>
            report(GC.CollectionCount(0), GC.GetTotalMemory(false), tensors,
                typeof(Marker).TypeHandle.Value);

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void PlaceMarkers()
        {
            if (inStaticField == null) inStaticField = new Marker();
            if (inThreadStaticField == null) inThreadStaticField = new Marker();
            GCHandle.Alloc(new Marker());
        }
    }
}
