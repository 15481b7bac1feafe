using System;
using System.Reflection;

namespace Memwhy
{
    // TorchSharp's public count of tensors that are neither disposed nor finalized.
    sealed class TensorCount
    {
        volatile Assembly unread;
        Func<long> count;

        public TensorCount()
        {
            AppDomain.CurrentDomain.AssemblyLoad += (_, loaded) => Consider(loaded.LoadedAssembly);
            foreach (Assembly assembly in AppDomain.CurrentDomain.GetAssemblies()) Consider(assembly);
        }

        // -1 without TorchSharp.
        public long Read()
        {
            Assembly assembly = unread;
            if (assembly != null)
            {
                unread = null;
                MethodInfo getter = assembly.GetType("TorchSharp.torch+Tensor")
                    ?.GetProperty("TotalCount", BindingFlags.Public | BindingFlags.Static)?.GetMethod;
                if (getter != null)
                    count = (Func<long>)Delegate.CreateDelegate(typeof(Func<long>), getter, false);
            }
            return count != null ? Math.Max(0, count()) : -1;
        }

        // It runs on the job's thread, inside its loader.
        void Consider(Assembly assembly)
        {
            if (assembly.FullName?.StartsWith("TorchSharp,", StringComparison.Ordinal) == true)
                unread = assembly;
        }
    }
}
