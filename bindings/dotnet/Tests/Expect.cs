using System.Runtime.CompilerServices;

/// <summary>What a test's callbacks throw.</summary>
sealed class PlannedException : Exception;

static class Expect
{
    public static void True(bool condition, [CallerArgumentExpression(nameof(condition))] string source = "")
    {
        if (!condition) throw new Exception($"expected {source}");
    }

    public static void Equal<T>(T expected, T actual, [CallerArgumentExpression(nameof(actual))] string source = "")
    {
        if (!EqualityComparer<T>.Default.Equals(expected, actual)) throw new Exception($"{source} is {actual}, not {expected}");
    }

    public static void Sequence<T>(T[] expected, IEnumerable<T> actual)
    {
        if (!expected.SequenceEqual(actual)) throw new Exception($"got [{string.Join(", ", actual)}], not [{string.Join(", ", expected)}]");
    }

    public static void Contains(string part, string text)
    {
        if (!text.Contains(part)) throw new Exception($"'{part}' is not in '{text}'");
    }

    public static T Throws<T>(Action action, string inMessage = "") where T : Exception
    {
        try
        {
            action();
        }
        catch (T exception)
        {
            Contains(inMessage, exception.Message);
            return exception;
        }
        throw new Exception($"expected a {typeof(T).Name}");
    }
}
