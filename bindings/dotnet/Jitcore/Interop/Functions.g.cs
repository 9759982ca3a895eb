// Written by bindings/dotnet/declare from include/jitcore.h; do not edit.

namespace Jitcore.Interop;

internal static unsafe partial class Abi
{
    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_block_publish(
        CodeCache cache,
        ulong draft,
        JitcoreCode* code,
        JitcoreEntry* entry,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_block_find(
        CodeCache cache,
        ulong owner,
        uint bytecode_start,
        ulong version,
        JitcoreEntry* entry,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_block_info(
        CodeCache cache,
        ulong block,
        JitcoreBlockInfo* info,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial sbyte* jitcore_block_name(
        CodeCache cache,
        ulong block,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_block_data(
        CodeCache cache,
        ulong block,
        ulong* address,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_block_patch(
        CodeCache cache,
        ulong block,
        uint at,
        ulong value,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_block_retarget(
        CodeCache cache,
        ulong block,
        uint at,
        JitcoreTarget* target,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_block_at(
        CodeCache cache,
        ulong address,
        JitcoreBlockInfo* info);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_owner_blocks(
        CodeCache cache,
        ulong owner,
        JitcoreBlockInfo* blocks,
        nuint capacity,
        nuint* count,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_block_free(
        CodeCache cache,
        ulong block,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreCodeCache* jitcore_cache_new(
        JitcoreCacheOptions* options,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_cache_dispose(
        JitcoreCodeCache* cache);

    [LibraryImport("jitcore")]
    public static partial ulong jitcore_cache_epoch(
        CodeCache cache);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_cache_reclaim(
        CodeCache cache,
        ulong epoch,
        ulong* in_use,
        nuint in_use_count,
        ulong* freed_bytes,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial ulong jitcore_owner_new(
        CodeCache cache,
        ulong value,
        [MarshalAs(UnmanagedType.U1)] bool is_object,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_owner_free(
        CodeCache cache,
        ulong owner,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial uint jitcore_assumption_kind(
        CodeCache cache,
        [MarshalUsing(typeof(CString))] string name,
        [MarshalAs(UnmanagedType.U1)] bool keys_are_objects,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial ulong jitcore_draft_new(
        CodeCache cache,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_draft_assume(
        CodeCache cache,
        ulong draft,
        uint kind,
        ulong key,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_draft_discard(
        CodeCache cache,
        ulong draft,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_invalidate_key(
        CodeCache cache,
        uint kind,
        ulong key,
        ulong* count,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_invalidate_kind(
        CodeCache cache,
        uint kind,
        ulong* count,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_invalidate_all(
        CodeCache cache,
        ulong* count,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_invalidate_block(
        CodeCache cache,
        ulong block,
        ulong* count,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_cache_visit_objects(
        CodeCache cache,
        ulong owner,
        uint which,
        delegate* unmanaged<void*, ulong*, nuint, void> visit,
        void* context,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial ulong* jitcore_counter(
        CodeCache cache,
        uint kind,
        [MarshalUsing(typeof(CString))] string name,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_cache_totals(
        CodeCache cache,
        JitcoreCacheTotals* totals,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial sbyte* jitcore_cache_report(
        CodeCache cache,
        uint format,
        nuint top_exits,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_cache_reset_statistics(
        CodeCache cache);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_stub_new(
        CodeCache cache,
        JitcoreStubOptions* options,
        JitcoreEntry* entry,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_stub_retarget(
        CodeCache cache,
        ulong stub,
        JitcoreTarget* target,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_stub_calls(
        CodeCache cache,
        ulong stub,
        ulong* calls,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_stub_free(
        CodeCache cache,
        ulong stub,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_set_cancel_check(
        delegate* unmanaged<void*, bool> check,
        void* context);

    [LibraryImport("jitcore")]
    public static partial JitcoreCompiled* jitcore_compile(
        Engine engine,
        JitcoreInput* input,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial byte* jitcore_compiled_bytes(
        JitcoreCompiled* compiled,
        nuint* len);

    [LibraryImport("jitcore")]
    public static partial uint jitcore_compiled_compiler(
        JitcoreCompiled* compiled);

    [LibraryImport("jitcore")]
    public static partial void jitcore_compiled_dispose(
        JitcoreCompiled* compiled);

    [LibraryImport("jitcore")]
    public static partial sbyte* jitcore_engine_target(
        Engine engine,
        uint property,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial uint jitcore_library_tier(
        Library library);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_library_optimize(
        Library library,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreListing* jitcore_disassemble(
        uint cpu,
        ulong address,
        void* data,
        nuint len,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreListing* jitcore_disassemble_buffer(
        JitcoreCodeBuffer* code,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreListing* jitcore_disassemble_function(
        Library library,
        [MarshalUsing(typeof(CString))] string symbol,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreListing* jitcore_disassemble_block(
        CodeCache cache,
        ulong block,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreListing* jitcore_disassemble_in_process(
        void* hot,
        nuint hot_len,
        void* cold,
        nuint cold_len,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreInstruction* jitcore_listing_instructions(
        Listing listing,
        nuint* count);

    [LibraryImport("jitcore")]
    public static partial sbyte* jitcore_listing_text(
        Listing listing,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_listing_dispose(
        JitcoreListing* listing);

    [LibraryImport("jitcore")]
    public static partial JitcoreDiff* jitcore_near_diff(
        JitcoreCodeBuffer* a,
        JitcoreCodeBuffer* b,
        delegate* unmanaged<void*, JitcoreOperand*, JitcoreOperand*, bool> accept,
        void* context,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_diff_equivalent(
        Diff diff);

    [LibraryImport("jitcore")]
    public static partial JitcoreDifference* jitcore_diff_differences(
        Diff diff,
        nuint* count);

    [LibraryImport("jitcore")]
    public static partial sbyte* jitcore_diff_text(
        Diff diff,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_diff_dispose(
        JitcoreDiff* diff);

    [LibraryImport("jitcore")]
    public static partial JitcoreEngine* jitcore_engine_new(
        JitcoreOptions* options,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_engine_dispose(
        JitcoreEngine* engine);

    [LibraryImport("jitcore")]
    public static partial JitcoreLibrary* jitcore_lookup(
        Engine engine,
        [MarshalUsing(typeof(CString))] string library,
        [MarshalUsing(typeof(CString))] string symbol,
        ulong* address,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial uint jitcore_error_kind(
        sbyte* message);

    [LibraryImport("jitcore")]
    public static partial JitcoreImage* jitcore_image_new(
        void* file,
        nuint len,
        JitcoreImageOptions* options,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_image_symbol(
        Image image,
        [MarshalUsing(typeof(CString))] string name,
        ulong* offset);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_image_applied_size_bound(
        Image image,
        nuint* size,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_image_apply(
        Image image,
        ulong @base,
        delegate* unmanaged<void*, sbyte*, ulong*, bool> resolver,
        void* resolver_context,
        void* buffer,
        nuint capacity,
        nuint* len,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_image_dispose(
        JitcoreImage* image);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_image_view(
        Image image,
        JitcoreImageView* view,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial ulong jitcore_library_symbol(
        Library library,
        [MarshalUsing(typeof(CString))] string symbol);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_library_find_all(
        Library library,
        sbyte* names,
        nuint count,
        ulong* addresses);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_library_symbols(
        Library library,
        JitcoreSymbolInfo* symbols,
        nuint capacity);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_library_finalize(
        Library library,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_library_dispose(
        JitcoreLibrary* library,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreLibrary* jitcore_link(
        Engine engine,
        [MarshalUsing(typeof(CString))] string name,
        JitcoreInput* inputs,
        nuint input_count,
        JitcoreSymbol* imports,
        nuint import_count,
        JitcoreSymbol* exports,
        nuint export_count,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreNamespace* jitcore_namespace_new(
        Engine engine,
        JitcoreNamespaceOptions* options,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_dispose(
        JitcoreNamespace* space,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_link_against(
        Namespace space,
        JitcoreInput* inputs,
        nuint input_count,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_initialize(
        Namespace space,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_finalize(
        Namespace space,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_lookup(
        Namespace space,
        [MarshalUsing(typeof(CString))] string name,
        ulong* address,
        JitcoreLibrary** library,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_lookup_lazy(
        Namespace space,
        [MarshalUsing(typeof(CString))] string name,
        ulong* address,
        JitcoreLibrary** library,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_contains(
        Namespace space,
        [MarshalUsing(typeof(CString))] string name);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_link(
        Namespace space,
        ulong group,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial ulong jitcore_namespace_add(
        Namespace space,
        JitcoreInput* input,
        ulong group,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial ulong jitcore_namespace_define(
        Namespace space,
        JitcoreDefinition* definitions,
        nuint count,
        ulong group,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial ulong jitcore_namespace_declare(
        Namespace space,
        JitcoreDefinition* definitions,
        nuint count,
        ulong key,
        [MarshalAs(UnmanagedType.U1)] bool has_constructors,
        ulong group,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_supply(
        JitcoreSupply* supply,
        JitcoreInput* input,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_merge(
        Namespace space,
        ulong group,
        ulong into,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_namespace_remove(
        Namespace space,
        ulong group,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_stack_map_build(
        JitcoreStackMapEntry* entries,
        nuint entry_count,
        void* section,
        nuint capacity,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_stack_map_get_all(
        JitcoreStackMap* map,
        nuint first,
        nuint count,
        JitcoreSafepoint* safepoints);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_stack_map_find_all(
        JitcoreStackMap* map,
        ulong* addresses,
        nuint count,
        JitcoreSafepoint* safepoints);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_safepoint_roots_all(
        JitcoreSafepoint* safepoints,
        nuint count,
        nuint* ends,
        JitcoreRoot* roots,
        nuint capacity);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_safepoint_slots_all(
        JitcoreSafepoint* safepoints,
        nuint count,
        nuint* ends,
        ulong* slots,
        nuint capacity);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_find_address(
        ulong address,
        JitcoreAddressInfo* info);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_find_safepoint(
        ulong address,
        JitcoreSafepoint* safepoint);

    [LibraryImport("jitcore")]
    public static partial JitcoreStackMap* jitcore_stack_map_new(
        uint format,
        void* data,
        nuint len,
        ulong @base,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_stack_map_dispose(
        JitcoreStackMap* map);

    [LibraryImport("jitcore")]
    public static partial JitcoreStackMap* jitcore_library_stack_map(
        Library library,
        nuint index);

    [LibraryImport("jitcore")]
    [SuppressGCTransition]
    public static partial nuint jitcore_stack_map_count(
        JitcoreStackMap* map);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    [SuppressGCTransition]
    public static partial bool jitcore_stack_map_get(
        JitcoreStackMap* map,
        nuint index,
        JitcoreSafepoint* safepoint);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    [SuppressGCTransition]
    public static partial bool jitcore_stack_map_find(
        JitcoreStackMap* map,
        ulong address,
        JitcoreSafepoint* safepoint);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_walk_references(
        JitcoreWalkOptions* options,
        delegate* unmanaged<void*, ulong*, nuint, void> visitor,
        void* context,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreStackMapRegistration* jitcore_stack_map_register(
        uint format,
        void* data,
        nuint len,
        ulong code,
        ulong code_size,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial JitcoreStackMap* jitcore_stack_map_registered(
        StackMapRegistration registration);

    [LibraryImport("jitcore")]
    public static partial void jitcore_stack_map_unregister(
        JitcoreStackMapRegistration* registration);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_safepoint_roots(
        JitcoreSafepoint* safepoint,
        JitcoreRoot* roots,
        nuint capacity);

    [LibraryImport("jitcore")]
    [SuppressGCTransition]
    public static partial ulong jitcore_safepoint_sp(
        JitcoreSafepoint* safepoint,
        ulong fp);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_safepoint_slots(
        JitcoreSafepoint* safepoint,
        ulong sp,
        ulong* slots,
        nuint capacity);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_safepoint_locations(
        JitcoreSafepoint* safepoint,
        JitcoreLocation* locations,
        nuint capacity);

    [LibraryImport("jitcore")]
    public static partial nuint jitcore_safepoint_live_outs(
        JitcoreSafepoint* safepoint,
        JitcoreLocation* live_outs,
        nuint capacity);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_safepoint_statepoint(
        JitcoreSafepoint* safepoint,
        JitcoreStatepoint* statepoint);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_walk_roots(
        JitcoreWalkOptions* options,
        delegate* unmanaged<void*, JitcoreSlot*, void> visitor,
        void* context,
        out sbyte* error);

    [LibraryImport("jitcore")]
    [return: MarshalAs(UnmanagedType.U1)]
    public static partial bool jitcore_walk_frames(
        JitcoreWalkOptions* options,
        delegate* unmanaged<void*, JitcoreFrame*, bool> visitor,
        void* context,
        out sbyte* error);

    [LibraryImport("jitcore")]
    public static partial void jitcore_string_dispose(
        sbyte* text);
}
