using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics;
using System.Text;

namespace Jitcore.Interop;

/// <summary>Passes a string as UTF-8. Unlike the built-in marshaller, it refuses one that C would read as another.</summary>
[CustomMarshaller(typeof(string), MarshalMode.ManagedToUnmanagedIn, typeof(Argument))]
internal static unsafe class CString
{
    public static readonly UTF8Encoding Strict = new(encoderShouldEmitUTF8Identifier: false, throwOnInvalidBytes: true);

    public static int SizeBound(string text) => checked(text.Length * 3 + 1);

    /// <summary>Writes at most <see cref="SizeBound"/> bytes.</summary>
    public static sbyte* Write(string text, byte* to)
    {
        Append(text, to);
        return (sbyte*)to;
    }

    /// <summary>As <see cref="Write"/>, but returns the address after the NUL.</summary>
    public static byte* Append(string text, byte* to)
    {
        int copied = CopyAscii(text, to) ? text.Length : Encode(text, to);
        to[copied] = 0;
        return to + copied + 1;
    }

    /// <summary>For short ASCII, which most names are, this is quicker than calling the encoder.</summary>
    private static bool CopyAscii(string text, byte* to)
    {
        const int Step = 8;
        if (text.Length < Step)
        {
            for (int i = 0; i < text.Length; i++)
            {
                if (text[i] is '\0' or > '\x7f') return false;
                to[i] = (byte)text[i];
            }
            return true;
        }
        ref ushort start = ref MemoryMarshal.GetReference(MemoryMarshal.Cast<char, ushort>(text.AsSpan()));
        for (int last = text.Length - Step, at = 0; ; at = Math.Min(at + Step, last))
        {
            Vector128<ushort> some = Vector128.LoadUnsafe(ref start, (nuint)at);
            // A NUL wraps round.
            if (Vector128.GreaterThanAny(some - Vector128<ushort>.One, Vector128.Create((ushort)0x7e))) return false;
            Unsafe.WriteUnaligned(to + at, Vector128.Narrow(some, some).AsUInt64().ToScalar());
            if (at == last) return true;
        }
    }

    private static int Encode(string text, byte* to) => text.Contains('\0')
        ? throw new ArgumentException("A name or label cannot contain a NUL character.")
        : Strict.GetBytes(text, new Span<byte>(to, SizeBound(text)));

    public ref struct Argument
    {
        private byte* allocated;
        private sbyte* written;

        public static int BufferSize => 256;

        public void FromManaged(string name, Span<byte> stack)
        {
            ArgumentNullException.ThrowIfNull(name);
            if (SizeBound(name) > stack.Length) allocated = (byte*)NativeMemory.Alloc((nuint)SizeBound(name));
            fixed (byte* start = stack) written = Write(name, allocated != null ? allocated : start);
        }

        public readonly sbyte* ToUnmanaged() => written;

        public readonly void Free()
        {
            if (allocated != null) NativeMemory.Free(allocated);
        }
    }
}
