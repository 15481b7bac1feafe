// Each thread has a chain of open scopes. A new tensor joins the innermost, which refers to it
// strongly and disposes it on closing.
using static TorchSharp.torch;

namespace TorchSharp;

public sealed class DisposeScope : IDisposable
{
    DisposeScopeManager _disposeScopeManager;  // Null once it is closed.

    internal DisposeScope(DisposeScopeManager manager) =>
        (_disposeScopeManager, OuterScope) = (manager, manager.CurrentDisposeScope);

    internal DisposeScope OuterScope { get; set; }
    internal HashSet<IDisposable> Disposables { get; private set; } = [];

    // From the outermost scope, the tensor goes to none.
    public void MoveToOuter(Tensor tensor)
    {
        if (OuterScope is null) Detach(tensor);
        else if (Disposables.Contains(tensor)) tensor.MoveTo(OuterScope);
    }

    public void Detach(Tensor tensor)
    {
        if (!Disposables.Contains(tensor)) return;
        _disposeScopeManager.StatisticsInstance.TensorStatistics.DetachedFromScopeCount++;
        tensor.MoveTo(null);
    }

    public void DisposeEverything()
    {
        (var members, Disposables) = (Disposables, []);
        foreach (IDisposable member in members) member.Dispose();
    }

    public void Dispose()
    {
        DisposeEverything();
        _disposeScopeManager?.RemoveDisposeScope(this);
        _disposeScopeManager = null;
    }
}

public class DisposeScopeManager
{
    [ThreadStatic] static DisposeScopeManager _threadSingleton;

    public static ThreadDisposeScopeStatistics Statistics => ThreadSingleton.StatisticsInstance;
    internal static DisposeScopeManager ThreadSingleton => _threadSingleton ??= new();
    internal ThreadDisposeScopeStatistics StatisticsInstance { get; } = new();
    internal DisposeScope CurrentDisposeScope { get; private set; }

    internal DisposeScope NewDisposeScope() => CurrentDisposeScope = new(this);

    // Scopes may close in any order.
    internal void RemoveDisposeScope(DisposeScope closed)
    {
        if (CurrentDisposeScope == closed) CurrentDisposeScope = closed.OuterScope;
        for (DisposeScope open = CurrentDisposeScope; open != null; open = open.OuterScope)
            if (open.OuterScope == closed) open.OuterScope = closed.OuterScope;
    }

    internal void RegisterOnCurrentDisposeScope(Tensor tensor)
    {
        if (CurrentDisposeScope is null) StatisticsInstance.TensorStatistics.CreatedOutsideScopeCount++;
        else StatisticsInstance.TensorStatistics.CreatedInScopeCount++;
        tensor.MoveTo(CurrentDisposeScope);
    }

    internal void DisposingOnCurrentScope(Tensor tensor)
    {
        if (tensor.OwningDisposeScope is null) StatisticsInstance.TensorStatistics.DisposedOutsideScopeCount++;
        else StatisticsInstance.TensorStatistics.DisposedInScopeCount++;
    }
}

public class ThreadDisposeScopeStatistics
{
    public LifetimeStatistics TensorStatistics { get; } = new();
}

public class LifetimeStatistics
{
    public long CreatedOutsideScopeCount { get; internal set; }
    public long DisposedOutsideScopeCount { get; internal set; }
    public long CreatedInScopeCount { get; internal set; }
    public long DisposedInScopeCount { get; internal set; }
    public long DetachedFromScopeCount { get; internal set; }
}
