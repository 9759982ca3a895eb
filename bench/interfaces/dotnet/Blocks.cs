using Jitcore;

/// <summary>A cache, and blocks for it that branch to one stub.</summary>
sealed class Blocks : IDisposable
{
    private readonly CodeCache cache = new();
    private readonly AssumptionKind kind;
    private readonly Block exit;
    private readonly Stub stub;
    private readonly (byte[] Code, Reference[] References)[] shapes;

    public Blocks()
    {
        (kind, exit) = (cache.GetAssumptionKind("kind"), cache.Publish(new() { Inline = new byte[8] }));
        stub = cache.NewStub(exit);
        Reference Branch(string at) => new(Position.Inline(int.Parse(at)), ReferenceKind.Branch, stub);
        shapes = [.. Measures.Rows("blocks.txt").Select(row => (Convert.FromHexString(row[0]), row[1..].Select(Branch).ToArray()))];
    }

    public long AddAndFree()
    {
        foreach (Block block in Add()) block.Free();
        return shapes.Length;
    }

    public Work Invalidating(bool timesAssuming) => !timesAssuming ? new(() => kind.Invalidate(1), ReclaimAndAssume) : new(() =>
    {
        ReclaimAndAssume();
        return kind.Invalidate(1);
    });

    public Work Retargeting()
    {
        Add();
        return new(() =>
        {
            stub.Retarget(exit);
            stub.Retarget(Target.None);
            return 1;
        });
    }

    public Work Patching()
    {
        Position constant = Position.Inline(0), address = Position.Inline(8);
        Block[] blocks = Array.ConvertAll(shapes, _ => cache.Publish(new()
        {
            Inline = new byte[16],
            Data = new byte[16],
            References = [new(address, ReferenceKind.Absolute, exit)],
            Patchable = [new(constant, 8), new(address, 8)],
        }));
        return new(() =>
        {
            foreach (Block block in blocks)
            {
                block.Patch(constant, (ulong)block.GetDataAddress());
                block.Retarget(address, stub);
            }
            return blocks.Length;
        });
    }

    public void Dispose() => cache.Dispose();

    private Block[] Add() => Array.ConvertAll(shapes, it => cache.Publish(new() { Inline = it.Code, References = it.References }));

    private void ReclaimAndAssume()
    {
        cache.Reclaim([]);
        foreach (var (code, references) in shapes)
        {
            using Draft draft = cache.NewDraft();
            draft.Assume(kind, 1);
            draft.Publish(new() { Inline = code, References = references, Exit = exit });
        }
    }
}
