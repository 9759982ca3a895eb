using System.Reflection;
using System.Reflection.Emit;
using System.Text.RegularExpressions;

/// <summary>Holds the packed assembly's declarations to the header. The C compiler judges types, layouts and values.</summary>
static class DeclarationTests
{
    private static readonly string Header =
        Regex.Replace(File.ReadAllText(Tools.InCheckout("include/jitcore.h")), @"/\*.*?\*/", "", RegexOptions.Singleline);

    private static readonly Type Abi = typeof(Engine).Assembly.GetType("Jitcore.Interop.Abi", throwOnError: true)!;
    private static readonly MethodInfo[] Functions = Abi.GetMethods(BindingFlags.Public | BindingFlags.Static);
    private static readonly FieldInfo[] Constants = Abi.GetFields();
    private static readonly Type[] Structs =
        [.. Abi.Assembly.GetTypes().Where(type => type.Namespace == Abi.Namespace && type.Name.StartsWith("Jitcore"))];

    private static readonly Dictionary<Type, string> Scalars = new()
    {
        [typeof(void)] = "void", [typeof(bool)] = "bool", [typeof(sbyte)] = "char", [typeof(string)] = "char *",
        [typeof(byte)] = "uint8_t", [typeof(ushort)] = "uint16_t", [typeof(uint)] = "uint32_t", [typeof(ulong)] = "uint64_t",
        [typeof(short)] = "int16_t", [typeof(int)] = "int32_t", [typeof(long)] = "int64_t", [typeof(nuint)] = "size_t",
        [typeof(double)] = "double",
    };

    public static void MatchTheHeader()
    {
        string drift = Drift(Header);
        if (drift != "") throw new Exception($"run bindings/dotnet/declare, and wrap what is new:\n{drift}");
    }

    public static void EachKindOfDriftIsNoticed()
    {
        (string From, string To, string Named)[] changes =
        [
            ("#define JITCORE_INPUT_FILE 5", "#define JITCORE_INPUT_FILE 6", "JITCORE_INPUT_FILE"),
            ("#define JITCORE_INPUT_FILE 5", "#define JITCORE_INPUT_FILE 5\n#define JITCORE_EXTRA 1", "JITCORE_EXTRA"),
            ("void jitcore_string_dispose(", "void jitcore_extra(int x);\nvoid jitcore_string_dispose(", "jitcore_extra"),
            ("void jitcore_string_dispose(", "bool jitcore_string_dispose(", "jitcore_string_dispose"),
            ("size_t input_count", "uint32_t input_count", "jitcore_link"),
            ("bool hidden;", "bool hidden;\n  bool in_padding;", "in_padding"),
            ("bool hidden;", "uint8_t hidden;", "JitcoreSymbolInfo.hidden"),
            ("} JitcoreInput;", "} __attribute__((packed)) JitcoreInput;", "JitcoreInput.data"),
            ("typedef bool (*JitcoreResolver)", "typedef void (*JitcoreResolver)", "JitcoreOptions.resolver"),
        ];
        foreach (var (from, to, named) in changes) Contains(named, Drift(Header.Replace(from, to)));
    }

    public static void EveryFunctionConstantAndFieldIsWrapped()
    {
        var words = Directory.EnumerateFiles(Tools.InCheckout("bindings/dotnet/Jitcore"), "*.cs", SearchOption.AllDirectories)
            .Where(path => !path.EndsWith(".g.cs"))
            .SelectMany(path => Regex.Matches(File.ReadAllText(path), @"\w+").Select(word => word.Value));
        // Callbacks find their state without a context, and names end with a NUL.
        // An error's kind says all that a refusal does.
        string[] needless = ["reserved", "resolver_context", "name_len", "names_len", "refusal"];
        IEnumerable<MemberInfo> declared = [.. Functions, .. Constants, .. Structs.SelectMany(type => type.GetFields())];
        Sequence([], declared.Select(member => member.Name).Except(words).Except(needless));
    }

    private static string Drift(string header)
    {
        string[] declared = [.. DeclaredNames()], wanted = [.. NamesIn(header)];
        // C# has no const.
        string program = $"#define const\n{header}\n{string.Concat(Facts().Select(fact => $"_Static_assert({fact.Test}, \"{fact.Name}\");\n"))}";
        return string.Concat(wanted.Except(declared).Select(name => $"only in the header: {name}\n"))
            + string.Concat(declared.Except(wanted).Select(name => $"only in the package: {name}\n"))
            + Tools.Run("cc", ["-fsyntax-only", "-x", "c", "-"], program).Output;
    }

    private static string Signature(string name, IEnumerable<string?> members) => $"{name}({string.Join(", ", members)})";

    private static IEnumerable<string> DeclaredNames() =>
    [
        .. Constants.Select(constant => constant.Name),
        .. Structs.Select(type => Signature(type.Name, type.GetFields().Select(field => field.Name))),
        .. Functions.Select(function => Signature(function.Name, function.GetParameters().Select(parameter => parameter.Name))),
    ];

    private static IEnumerable<string> NamesIn(string header)
    {
        IEnumerable<string> Signatures(string pattern) => Regex.Matches(header, pattern).Select(match => Signature(
            match.Groups[1].Value,
            Regex.Matches(match.Groups[2].Value, @"[ *](\w+)(\[\w+\])?([;,]|$)").Select(member => member.Groups[1].Value)));
        return
        [
            .. Regex.Matches(header, @"#define (JITCORE_\w+) ").Select(match => match.Groups[1].Value),
            .. Signatures(@"typedef struct (\w+) (?:\{([^}]*)\})?"),
            .. Signatures(@"\b(jitcore_\w+)\(([^)]*)\)"),
        ];
    }

    private static IEnumerable<(string Name, string Test)> Facts()
    {
        static string Same(string value, string type) => $"__builtin_types_compatible_p(__typeof__({value}), {type})";

        foreach (FieldInfo constant in Constants) yield return (constant.Name, $"{constant.Name} == {constant.GetRawConstantValue()}ull");
        foreach (MethodInfo function in Functions)
        {
            string type = FunctionPointer(function.ReturnType, function.GetParameters().Select(parameter => parameter.ParameterType));
            yield return (function.Name, Same($"&{function.Name}", type));
        }
        foreach (Type type in Structs.Where(type => type.GetFields().Length != 0))
        {
            yield return (type.Name, $"sizeof({type.Name}) == {Evaluate(code => code.Emit(OpCodes.Sizeof, type))}");
            foreach (FieldInfo field in type.GetFields())
            {
                string fieldType = field.GetCustomAttribute<System.Runtime.CompilerServices.FixedBufferAttribute>() is { } array
                    ? $"{Spell(array.ElementType)}[{array.Length}]"
                    : Spell(field.FieldType);
                yield return (
                    $"{type.Name}.{field.Name}",
                    $"offsetof({type.Name}, {field.Name}) == {OffsetOf(field)} && {Same($"(({type.Name} *)0)->{field.Name}", fieldType)}");
            }
        }
    }

    private static string Spell(Type type) => type switch
    {
        { IsFunctionPointer: true } => FunctionPointer(type.GetFunctionPointerReturnType(), type.GetFunctionPointerParameterTypes()),
        { HasElementType: true } => $"{Spell(type.GetElementType()!)} *",
        _ when type.IsSubclassOf(typeof(Handle)) => $"Jitcore{type.Name} *",
        _ => Scalars.GetValueOrDefault(type, type.Name),
    };

    private static string FunctionPointer(Type result, IEnumerable<Type> parameters) =>
        $"{Spell(result)} (*)({string.Join(", ", parameters.Select(Spell).DefaultIfEmpty("void"))})";

    // Marshal.OffsetOf describes a marshalled copy, in which a bool takes four bytes.
    private static int OffsetOf(FieldInfo field) => Evaluate(code =>
    {
        LocalBuilder instance = code.DeclareLocal(field.DeclaringType!);
        code.Emit(OpCodes.Ldloca, instance);
        code.Emit(OpCodes.Ldflda, field);
        code.Emit(OpCodes.Ldloca, instance);
        code.Emit(OpCodes.Sub);
    });

    private static int Evaluate(Action<ILGenerator> emit)
    {
        var method = new DynamicMethod("", typeof(int), [], Abi.Module, skipVisibility: true);
        ILGenerator code = method.GetILGenerator();
        emit(code);
        code.Emit(OpCodes.Conv_I4);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int>>()();
    }
}
