namespace Jitcore;

/// <summary>What is at an address in a library or in registered code.</summary>
/// <param name="LibraryName">Null in code that the host placed.</param>
/// <param name="FunctionName">Null if it is not known.</param>
/// <param name="Function">Where the function starts, or 0 if it is not known.</param>
/// <param name="FunctionSize">In bytes.</param>
/// <param name="Safepoint">The safepoint at exactly the address.</param>
/// <param name="IsTruncated">Whether a name was too long, and is cut short.</param>
public sealed record AddressInfo(
    string? LibraryName, string? FunctionName, nint Function, ulong FunctionSize, Safepoint? Safepoint, bool IsTruncated)
{
    /// <summary>Looks in every engine. Returns null if the address is in neither a library nor registered code.</summary>
    public static unsafe AddressInfo? Find(nint address)
    {
        static bool IsCut(sbyte* name, nuint length) => (nuint)MemoryMarshal.CreateReadOnlySpanFromNullTerminated((byte*)name).Length < length;
        JitcoreAddressInfo it;
        if (!jitcore_find_address((ulong)address, &it)) return null;
        return new(
            it.library == null ? null : Text(it.library_name), it.function_name_len == 0 ? null : Text(it.function_name),
            (nint)it.function, it.function_size, Jitcore.Safepoint.From(it.safepoint),
            IsCut(it.library_name, it.library_name_len) || IsCut(it.function_name, it.function_name_len));
    }
}
