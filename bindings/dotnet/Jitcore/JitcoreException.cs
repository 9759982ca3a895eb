namespace Jitcore;

/// <summary>jitcore refused something. The message names the cause.</summary>
/// <param name="message">The cause.</param>
public class JitcoreException(string message) : Exception(message);
