static class StackMapTests
{
    public static void BuiltMapsReadBack()
    {
        var random = new Random(2);
        StackMapEntry[] entries =
        [
            .. Enumerable.Range(1, 600).Select(n => new StackMapEntry(
                (uint)n * 8, 512, [0, .. Enumerable.Range(1, 100).Where(_ => random.Next(4) == 0).Select(slot => (uint)slot * 4)])),
        ];
        byte[] section = StackMap.Build(entries);
        using var map = new StackMap(StackMapFormat.Wasmtime, section, 0x1000);
        Array.Clear(section);
        Tools.CollectGarbage();

        Sequence([.. entries.Select(entry => (nint)entry.Pc + 0x1000)], map.Select(safepoint => safepoint.Address));
        foreach (var (pc, _, slots) in entries)
        {
            Safepoint safepoint = map.Find((nint)pc + 0x1000)!.Value;
            True(safepoint is { FrameSize: 512, Kind: SafepointKind.Wasmtime } && safepoint.GetStatepoint() is null);
            Sequence([.. slots.Select(slot => 0x8000 - 512 + (nint)slot)], safepoint.GetSlots(safepoint.GetStackPointer(0x8000)));
            Sequence([.. slots.Select(slot => new Place(LocationKind.Indirect, Place.StackPointer, slot))], safepoint.GetRoots().Select(root => root.Place));
        }
        Sequence([.. entries.SelectMany(entry => entry.Slots).Select(slot => (nint)slot)], map.SelectMany(it => it.GetSlots()));
        Sequence([.. entries.SelectMany((_, index) => map[index].GetRoots())], map.SelectMany(it => it.GetRoots()));
        Safepoints found = map.FindAll([0x1010, 0x1001, 0x1008]);
        Sequence([1, null, 0], found.Select(it => it?.Index));
        Sequence(map[0].GetSlots(64), found[2]!.Value.GetSlots(64));
        Sequence(map[0].GetRoots(), found[2]!.Value.GetRoots());
        True(map.Find(0x1001) is null && map.FindAll([]).Count == 0);
        Throws<ArgumentOutOfRangeException>(() => _ = map[-1]);
        Safepoint first = map[0];
        map.Dispose();
        Throws<ObjectDisposedException>(() => first.GetRoots());
        Throws<ObjectDisposedException>(() => found[0]!.Value.GetRoots());
    }

    public static void BadMapsAreRefused()
    {
        Throws<JitcoreException>(() => StackMap.Build([new(8, 16, [0]), new(4, 16, [0])]));
        Throws<JitcoreException>(() => new StackMap(StackMapFormat.Llvm, [3, 0]));
    }

    public static void ARegistrationLastsUntilDisposal()
    {
        nint code = Marshal.AllocHGlobal(64);
        byte[] section = StackMap.Build([new(8, 16, [4])]);
        using (var registration = new StackMapRegistration(StackMapFormat.Wasmtime, section, code, 64))
        {
            registration.Map.Dispose();
            Equal(code + 8, registration.Map.Single().Address);
            Sequence([4], Safepoint.Find(code + 8)!.Value.GetSlots());
            True(AddressInfo.Find(code + 8) is { LibraryName: null, Safepoint: not null });
            Throws<JitcoreException>(() => new StackMapRegistration(StackMapFormat.Wasmtime, section, code, 64));
        }
        True(Safepoint.Find(code + 8) is null && AddressInfo.Find(code + 8) is null);
        Marshal.FreeHGlobal(code);
    }
}
