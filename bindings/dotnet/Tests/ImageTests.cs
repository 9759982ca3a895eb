using System.Text.RegularExpressions;

static class ImageTests
{
    private static readonly string Path = Tools.CompileToFile("extern char outside[]; char *pointer = outside + 3; long zeros[4]; long f(void) { return 1; }");
    private static readonly byte[] File = System.IO.File.ReadAllBytes(Path);

    public static void TablesAgreeWithReadelf()
    {
        using var image = new Image(File, new() { MinAlignment = 128, Selection = ImageSelection.Allocated });
        var rows = Regex.Matches(Tools.Run("readelf", ["-SW", Path]).Output, @"\] (\.\S+) +\S+ +\w{16} (\w+) (\w+)");
        Sequence(
            [.. rows.Select(row => (row.Groups[1].Value, Convert.ToUInt64(row.Groups[2].Value, 16), Convert.ToUInt64(row.Groups[3].Value, 16)))],
            image.Sections.Skip(1).Select(section => (section.Name, section.FileOffset, section.Size)));
        True(image is { Is64Bit: true, IsBigEndian: false, FileType: 1, Alignment: 128 });
        Equal(BitConverter.ToUInt16(File, 18), image.Machine);
        True(!image.Sections.Single(section => section.Name == ".comment").IsPlaced);

        ImageSection text = image.Sections.Single(section => section.Name == ".text");
        True(image.Bytes.Slice((int)text.Offset, (int)text.Size).SequenceEqual(File.AsSpan((int)text.FileOffset, (int)text.Size)));
        ImageRelocation relocation = image.Relocations.Single(it => it.Site == image["pointer"]);
        Equal(3, relocation.Addend);
        True(image.Symbols[relocation.Symbol] is { Name: "outside", Kind: ImageSymbolKind.Undefined, IsUsed: true });
        Throws<KeyNotFoundException>(() => _ = image["absent"]);
    }

    public static void ApplyingUsesEitherResolver()
    {
        using Image late = new(File), early = new(File, new() { Resolver = _ => 0xffff_0000_0000_1000 });
        Equal(0x5003ul, BitConverter.ToUInt64(late.Apply(0x10000, _ => 0x5000), (int)late["pointer"]));
        Equal(0xffff_0000_0000_1003, BitConverter.ToUInt64(early.Apply(0x10000), (int)early["pointer"]));
    }

    public static void FailuresAndExceptionsReachTheCaller()
    {
        Throws<JitcoreException>(() => new Image(File.AsSpan(0, 70), new() { Label = "cut.o" }), "cut.o");
        Throws<PlannedException>(() => new Image(File, new() { Resolver = _ => throw new PlannedException() }));
        using var image = new Image(File);
        Throws<PlannedException>(() => image.Apply(0, _ => throw new PlannedException()));
        Throws<JitcoreException>(() => image.Apply(0, _ => null), "outside");
        Throws<JitcoreException>(() => image.Apply(0, new byte[1], _ => 0));
        image.Dispose();
        Throws<ObjectDisposedException>(() => _ = image.Symbols);
    }
}
