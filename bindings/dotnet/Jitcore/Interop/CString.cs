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
        // For short ASCII, which most names are, this is quicker than calling the encoder.
        int copied = 0;
        for (; copied < text.Length && text[copied] is > '\0' and < '\x80'; copied++) to[copied] = (byte)text[copied];
        to[copied] = 0;
        if (copied == text.Length) return (sbyte*)to;

        if (text.Contains('\0')) throw new ArgumentException("A name or label cannot contain a NUL character.");
        to[Strict.GetBytes(text, new Span<byte>(to, SizeBound(text)))] = 0;
        return (sbyte*)to;
    }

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
