#include "handle.h"

typedef void Init(void), InitCache(VALUE cache_class);

Init init_handle, init_error, init_call, init_kept, init_engine, init_library, init_namespace;
Init init_image, init_stack_map, init_walk, init_diff;
InitCache init_cache_options, init_members, init_publish, init_invalidation, init_reclaim, init_statistics,
    init_method;

RUBY_FUNC_EXPORTED void Init_native(void) {
    init_handle();
    init_error();
    init_call();
    init_kept();
    init_engine();
    init_library();
    init_namespace();
    init_image();
    init_stack_map();
    init_walk();
    VALUE cache_class = define_handle_class("CodeCache");
    init_cache_options(cache_class);
    init_members(cache_class);
    init_publish(cache_class);
    init_invalidation(cache_class);
    init_reclaim(cache_class);
    init_statistics(cache_class);
    init_method(cache_class);
    init_diff();
}
