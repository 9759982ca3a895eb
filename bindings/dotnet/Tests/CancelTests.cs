static class CancelTests
{
    public static void ATokenEndsACompilationThatWouldNeverFinish()
    {
        using var engine = new Engine();
        using var space = new Namespace(engine);
        Action<Input, CancellationToken>[] ways =
        [
            (input, token) => engine.Compile(input, token),
            (input, token) => engine.Link("a", [input], cancellationToken: token),
            (input, token) => space.Add(input, cancellationToken: token),
        ];
        foreach (var start in ways)
        {
            string path = Path.GetFullPath($"{Guid.NewGuid():N}");
            True(Tools.Run("mkfifo", [path]).Succeeded);
            using var source = new CancellationTokenSource();
            Task<FileStream> pipe = Task.Run(() =>
            {
                // This waits until LLVM is reading.
                FileStream opened = File.OpenWrite(path);
                source.Cancel();
                return opened;
            });
            var thrown = Throws<OperationCanceledException>(() => start(Input.Assembly($".include \"{path}\""), source.Token));
            pipe.Result.Dispose();
            True(thrown.CancellationToken == source.Token && thrown.InnerException is CancelledException);
        }
        engine.Link("a", [Input.Assembly("nop")]).Dispose();
    }

    public static void ACancelledTokenStartsNothing()
    {
        using var engine = new Engine();
        using var space = new Namespace(engine);
        space.Add(Tools.Compile("long f(void) { return 1; }"));
        Throws<OperationCanceledException>(() => space.Lookup("f", new CancellationToken(canceled: true)));
        Equal(1, Tools.Call(space.Lookup("f")));
    }
}
