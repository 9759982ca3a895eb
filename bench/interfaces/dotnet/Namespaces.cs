using Jitcore;

/// <summary>Namespaces and lazy calls.</summary>
static class Namespaces
{
    public static Namespace Create() => new(Measures.BuiltIn, new() { SeesProcess = true });

    public static Work Modules(Namespace space, bool isLazy)
    {
        (string, string)[] modules = [.. File.ReadLines("modules.txt").Select(line => line.Split(' ', 2)).Select(it => (it[0], it[1]))];
        return new(() =>
        {
            ulong group = 0;
            long sum = 0;
            foreach (var (name, source) in modules)
            {
                group = isLazy
                    ? space.Declare([new(name, Flags: DefinitionFlags.Function)], () => Input.IR(source), group)
                    : space.Add(Input.IR(source), group);
                sum += Measures.Call(isLazy ? space.LookupLazy(name) : space.Lookup(name));
            }
            space.Remove(group);
            return sum;
        });
    }

    public static Work Defining(Namespace space)
    {
        Definition[] definitions = [.. File.ReadLines("names.txt").Select(name => new Definition(name, 4096))];
        return new(() =>
        {
            ulong group = space.Define(definitions);
            space.Merge(space.Define([]), group);
            bool wasThere = space.Contains(definitions[0].Name);
            space.Remove(group);
            return wasThere ? 1 : 0;
        });
    }

    public static Work LookingUp(Namespace space)
    {
        string[] names = File.ReadAllLines("names.txt");
        space.Add(Input.File("module.o"));
        return new(() =>
        {
            foreach (string name in names) space.Lookup(name);
            return names.Length;
        });
    }

    public static Work Life(byte[] file, byte[] edited) => new(() =>
    {
        using Namespace space = Create();
        space.LinkAgainst([Input.Compiled(edited)]);
        space.Link(space.Add(Input.Compiled(file)));
        space.RunConstructors();
        long answer = Measures.Call(space.Lookup("entry"));
        space.RunDestructors();
        return answer;
    });
}
