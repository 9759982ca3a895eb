namespace Jitcore;

/// <summary>
/// Where a walk of a stack starts and ends. The stack must stand still, and its code must stay loaded. Managed frames
/// have no native unwind information, so a walk crosses them only with <see cref="TrustFramePointers"/>.
/// </summary>
public readonly unsafe struct StackWalk
{
    internal const int RegisterCount = 32;

    /// <summary>The address that the first frame's callee returns to. By default the walk starts at its own caller.</summary>
    public nint Pc { get; init; }

    /// <summary>With <see cref="Pc"/>: the first frame's stack pointer just before its call.</summary>
    public nint StackPointer { get; init; }

    /// <summary>With <see cref="Pc"/>: the first frame's rbp or x29.</summary>
    public nint FramePointer { get; init; }

    /// <summary>With <see cref="Pc"/>: empty, or by each of 32 DWARF numbers where that register is saved, or 0.</summary>
    public ReadOnlyMemory<nint> SavedRegisters { get; init; }

    /// <summary>The walk ends after the frame that holds this address. By default it ends at the outermost frame.</summary>
    public nint StackEnd { get; init; }

    /// <summary><see cref="Pc"/> is where a signal stopped the first frame, and not a return address.</summary>
    public bool IsInterrupted { get; init; }

    /// <summary>
    /// Code with neither unwind information nor a stack map has no roots, and has a frame record at the top of its
    /// frame. If that is not so, the walk may skip a frame.
    /// </summary>
    public bool TrustFramePointers { get; init; }

    /// <summary>
    /// Visits each reference and alloca. The visitor may overwrite it; derived pointers then move with their bases.
    /// If it throws, the remaining roots are left alone and the exception comes out of this call.
    /// </summary>
    /// <exception cref="JitcoreException">A frame cannot be read. Only those before it have been visited.</exception>
    public void VisitRoots(Action<Slot> visitor) => Walk(visitor);

    /// <summary>
    /// Calls the visitor once with every reference, unless there are none. It may replace those that moved; derived
    /// pointers then move with their bases. If it throws, what it had replaced is kept.
    /// </summary>
    /// <exception cref="JitcoreException">A frame cannot be read, or a root is an alloca. Nothing has been changed.</exception>
    public void VisitReferences(ObjectVisitor visitor) => Walk(visitor);

    /// <summary>Visits each frame, the host's included, until the visitor returns false or throws.</summary>
    /// <exception cref="JitcoreException">A frame cannot be read.</exception>
    public void VisitFrames(FrameVisitor visitor) => Walk(visitor);

    private void Walk(Delegate visitor)
    {
        ArgumentNullException.ThrowIfNull(visitor);
        if (SavedRegisters.Length is not (0 or RegisterCount))
            throw new InvalidOperationException($"{nameof(SavedRegisters)} must be empty or have {RegisterCount} addresses.");
        using var saved = SavedRegisters.Pin();
        using var scope = new CallbackScope(visitor);
        var options = new JitcoreWalkOptions
        {
            size = (nuint)sizeof(JitcoreWalkOptions),
            stack_end = (ulong)StackEnd,
            pc = (ulong)Pc,
            sp = (ulong)StackPointer,
            fp = (ulong)FramePointer,
            saved_registers = SavedRegisters.IsEmpty ? null : (ulong*)saved.Pointer,
            flags = (IsInterrupted ? JITCORE_WALK_INTERRUPTED : 0) | (TrustFramePointers ? JITCORE_WALK_TRUST_FRAME_POINTERS : 0),
        };
        sbyte* error;
        bool walked = visitor switch
        {
            FrameVisitor => jitcore_walk_frames(&options, &VisitFrame, null, out error),
            ObjectVisitor => jitcore_walk_references(&options, &ObjectVisitors.Visit, null, out error),
            _ => jitcore_walk_roots(&options, &VisitRoot, null, out error),
        };
        scope.Rethrow(error);
        Check(walked, error);
    }

    [UnmanagedCallersOnly]
    private static void VisitRoot(void* context, JitcoreSlot* slot)
    {
        try
        {
            CallbackScope.Callback<Action<Slot>>()?.Invoke(new(*slot));
        }
        catch (Exception exception)
        {
            CallbackScope.Keep(exception);
        }
    }

    [UnmanagedCallersOnly]
    private static bool VisitFrame(void* context, JitcoreFrame* frame)
    {
        try
        {
            return CallbackScope.Callback<FrameVisitor>()?.Invoke(new(frame)) ?? false;
        }
        catch (Exception exception)
        {
            CallbackScope.Keep(exception);
            return false;
        }
    }
}

/// <summary>Returns whether the walk should go on.</summary>
public delegate bool FrameVisitor(Frame frame);

/// <summary>A frame that a walk has reached.</summary>
public readonly unsafe ref struct Frame
{
    private readonly JitcoreFrame* native;

    internal Frame(JitcoreFrame* native) => this.native = native;

    /// <summary>The address that its callee returns to.</summary>
    public nint Pc => (nint)native->pc;

    /// <summary>Its stack pointer just before the call.</summary>
    public nint StackPointer => (nint)native->sp;

    /// <summary>rbp or x29, or 0 if that is not known.</summary>
    public nint FramePointer => (nint)native->fp;

    /// <summary>By DWARF number, where each register is saved, or 0.</summary>
    public ReadOnlySpan<nint> SavedRegisters => new(native->saved_registers, StackWalk.RegisterCount);

    /// <summary>Null in host code, and at a call for which a Wasmtime map has nothing live.</summary>
    public Safepoint? Safepoint => Jitcore.Safepoint.From(native->safepoint);

    /// <summary>Every root, derived ones included, each once.</summary>
    public ReadOnlySpan<Slot> Slots => new(native->slots, (int)native->slot_count);
}

/// <summary>A root of a live frame. For one in a register, the address is where the register is saved.</summary>
public readonly unsafe struct Slot
{
    // The only field, so that native arrays can be read in place.
    private readonly JitcoreSlot native;

    internal Slot(JitcoreSlot native) => this.native = native;

    /// <summary>Where it is.</summary>
    public nint Address => (nint)native.address;

    /// <summary>Where its base is: the same address, unless it is derived.</summary>
    public nint Base => (nint)native.@base;

    /// <summary>In bytes: 4 or 8.</summary>
    public int Width => (int)native.width;

    /// <summary>What it holds.</summary>
    public RootKind Kind => (RootKind)native.kind;
}
