namespace Jitcore.Interop;

/// <summary>The callback of a <see cref="CallbackScope"/> as a <c>JitcoreResolver</c>.</summary>
internal static unsafe class Resolvers
{
    public static delegate* unmanaged<void*, sbyte*, ulong*, bool> For(Delegate? resolver) => resolver is null ? null : &Resolve;

    [UnmanagedCallersOnly]
    private static bool Resolve(void* context, sbyte* name, ulong* address)
    {
        try
        {
            ulong? found = CallbackScope.Callback<Delegate>() switch
            {
                Func<string, nint?> inProcess => (ulong?)inProcess(Text(name)),
                Func<string, ulong?> elsewhere => elsewhere(Text(name)),
                _ => null,
            };
            *address = found ?? 0;
            return found.HasValue;
        }
        catch (Exception exception)
        {
            CallbackScope.Keep(exception);
            return false;
        }
    }
}
