// Each measure through the .NET package. ../main.py gives the protocol, and ../inputs.py the files.

using System.Diagnostics;

(string, string) prepared = default;
Work work = null!;
while (Console.ReadLine()?.Split(' ', 3) is [var measure, var count, var folder])
{
    if (prepared != (measure, folder))
    {
        prepared = (measure, folder);
        Directory.SetCurrentDirectory(folder);
        work = Measures.Prepare(measure);
    }
    int times = int.Parse(count), batch = work.Before is null ? times : 1;
    long result = 0;
    var clock = new Stopwatch();
    for (; times > 0; times -= batch)
    {
        work.Before?.Invoke();
        clock.Start();
        for (int i = 0; i < batch; i++) result = work.Run();
        clock.Stop();
    }
    Console.WriteLine($"{(double)clock.ElapsedTicks / Stopwatch.Frequency} {result}");
}

/// <summary><c>Before</c> is not timed.</summary>
record Work(Func<long> Run, Action? Before = null);
