namespace TorchSharp.Utils;

// It refers to each value twice, so a search for holders finds two paths.
public class OrderedDict<TKey, TValue>
{
    readonly List<(TKey Key, TValue Value)> _list = [];
    readonly Dictionary<TKey, TValue> _dict = [];

    public IEnumerable<TValue> Values => _list.Select(entry => entry.Value);

    public TValue this[TKey key]
    {
        get => _dict[key];
        set
        {
            if (_dict.ContainsKey(key)) _list[_list.FindIndex(entry => entry.Key.Equals(key))] = (key, value);
            else _list.Add((key, value));
            _dict[key] = value;
        }
    }
}
