// Bench FROM_C OBJECT times each operation in turns with a C process that does the same.

using System.Diagnostics;
using System.Globalization;
using Jitcore;

const int Rounds = 5;
const double RoundSeconds = 0.1, WarmUpSeconds = 0.6;
var (fromC, objectPath) = (args[0], args[1]);

byte[] tiny = File.ReadAllBytes(objectPath);
using var engine = new Engine();
Library Link(string name) => engine.Link(name, [Input.Compiled(tiny), Input.Process], exports: ["entry"], addresses: stackalloc nint[1]);
using Library kept = Link("kept");

byte[] adds = [.. Enumerable.Range(0, 24).SelectMany(i => new byte[] { 0x48, 0x83, 0xc0, (byte)i })];
using var cache = new CodeCache();
CodeBuffer a = new(Cpu.X64, new BufferPart(PartKind.Hot, adds, 0x1000)), b = new(Cpu.X64, new BufferPart(PartKind.Hot, adds, 0x9000));

Console.WriteLine($"\n.NET {Environment.Version} beside C, in ns (target: link + dispose under 3x)");
Console.WriteLine($"  {"",-24}{"C",8}{".NET",8}{"ratio",8}");
Compare("link + dispose", () => Link("tiny").Dispose());
Compare("symbol", () => _ = kept["entry"]);
Compare("lookup + dispose", () => engine.Lookup("kept", "entry", out _).Dispose());
Compare("publish + free a block", () => cache.Publish(new() { Inline = adds }).Free());
Compare("diff 24 instructions", () =>
{
    using Diff diff = Diff.Compare(a, b);
    if (!diff.IsEquivalent) throw new InvalidOperationException(diff.ToString());
});

void Compare(string measure, Action operation)
{
    // Long enough for the runtime to optimise it.
    MeanSeconds(operation, WarmUpSeconds);
    var rounds = Enumerable.Range(0, Rounds).Select(_ => (C: SecondsInC(measure), Net: MeanSeconds(operation, RoundSeconds))).ToArray();
    double c = Median(rounds.Select(round => round.C)), net = Median(rounds.Select(round => round.Net));
    Console.WriteLine($"  {measure,-24}{c * 1e9,8:F0}{net * 1e9,8:F0}{net / c,7:F2}x");
}

double SecondsInC(string measure)
{
    using var process = Process.Start(new ProcessStartInfo(fromC, [measure, objectPath, $"{RoundSeconds}"]) { RedirectStandardOutput = true })!;
    return double.Parse(process.StandardOutput.ReadToEnd(), CultureInfo.InvariantCulture);
}

// A mean, where C's is a median of batches, so that garbage collections count.
static double MeanSeconds(Action operation, double seconds)
{
    const int Batch = 200;
    long calls = 0;
    var clock = Stopwatch.StartNew();
    for (; clock.Elapsed.TotalSeconds < seconds; calls += Batch)
        for (int i = 0; i < Batch; i++) operation();
    return clock.Elapsed.TotalSeconds / calls;
}

static double Median(IEnumerable<double> values) => values.Order().ElementAt(Rounds / 2);
