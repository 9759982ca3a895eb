#include "handle.h"

RUBY_FUNC_EXPORTED void Init_native(void) {
    init_handle();
    init_call();
    init_kept();
    init_engine();
    init_library();
    init_image();
    init_stack_map();
    init_walk();
    init_cache();
    init_diff();
}
