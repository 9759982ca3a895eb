namespace Jitcore.Interop;

/// <summary>What the C ABI returns, as managed values and exceptions.</summary>
internal static unsafe class Results
{
    public static void Check(bool succeeded, sbyte* error)
    {
        if (!succeeded) throw CancelScope.Translate(TakeFailure(error));
    }

    public static T* Check<T>(T* result, sbyte* error) where T : unmanaged => result != null ? result : throw CancelScope.Translate(TakeFailure(error));

    public static ulong Check(ulong result, sbyte* error) => result != 0 ? result : throw CancelScope.Translate(TakeFailure(error));

    /// <summary>Copies a string that stays jitcore's.</summary>
    public static string Text(sbyte* text) => text == null || *text == 0 ? "" : Marshal.PtrToStringUTF8((nint)text)!;

    /// <summary>Copies and frees a string that jitcore gave away.</summary>
    public static string TakeText(sbyte* text)
    {
        string copy = Text(text);
        jitcore_string_dispose(text);
        return copy;
    }

    public static TTo[] Copy<TFrom, TTo>(TFrom* items, nuint count, Func<TFrom, TTo> convert) where TFrom : unmanaged
    {
        var copies = new TTo[count];
        for (int i = 0; i < copies.Length; i++) copies[i] = convert(items[i]);
        return copies;
    }

    /// <summary>Fills an array as far as its capacity allows, and returns how many items there are.</summary>
    public delegate nuint Lister<T>(T* items, nuint capacity) where T : unmanaged;

    public static TTo[] ListAll<TFrom, TTo>(Lister<TFrom> list, Func<TFrom, TTo> convert) where TFrom : unmanaged
    {
        using var arena = Arena.Rent();
        // Another thread may lengthen the list between two calls.
        for (nuint capacity = 16; ;)
        {
            TFrom* items = arena.Allocate<TFrom>(checked((int)capacity));
            nuint count = list(items, capacity);
            if (count <= capacity) return Copy(items, count, convert);
            capacity = count;
        }
    }

    /// <summary>Frees an error's message, and gives its exception.</summary>
    public static JitcoreException TakeFailure(sbyte* error) => JitcoreException.Of((ErrorKind)jitcore_error_kind(error), TakeText(error));
}
