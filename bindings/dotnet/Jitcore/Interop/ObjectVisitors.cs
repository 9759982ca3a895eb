namespace Jitcore.Interop;

/// <summary>The callback of a <see cref="CallbackScope"/> as a visitor of an array of references.</summary>
internal static unsafe class ObjectVisitors
{
    [UnmanagedCallersOnly]
    public static void Visit(void* context, ulong* objects, nuint count)
    {
        try
        {
            CallbackScope.Callback<ObjectVisitor>()?.Invoke(new(objects, checked((int)count)));
        }
        catch (Exception exception)
        {
            CallbackScope.Keep(exception);
        }
    }
}
