#include "error.h"

#include "convert.h"

static const char *const names[] = {
    [JITCORE_ERROR_NONE] = "Error",
    [JITCORE_ERROR_INVALID_ARGUMENT] = "InvalidArgumentError",
    [JITCORE_ERROR_BAD_INPUT] = "BadInputError",
    [JITCORE_ERROR_UNSUPPORTED] = "UnsupportedError",
    [JITCORE_ERROR_UNREADABLE_FILE] = "UnreadableFileError",
    [JITCORE_ERROR_UNDEFINED_SYMBOL] = "UndefinedSymbolError",
    [JITCORE_ERROR_DUPLICATE_SYMBOL] = "DuplicateSymbolError",
    [JITCORE_ERROR_RELOCATION] = "RelocationError",
    [JITCORE_ERROR_NAME_IN_USE] = "NameInUseError",
    [JITCORE_ERROR_NO_SUCH_LIBRARY] = "NoSuchLibraryError",
    [JITCORE_ERROR_LOADER] = "LoaderError",
    [JITCORE_ERROR_THROWN] = "ThrownError",
    [JITCORE_ERROR_CALLBACK] = "CallbackError",
    [JITCORE_ERROR_COMPILER_UNAVAILABLE] = "CompilerUnavailableError",
    [JITCORE_ERROR_COMPILER_CRASHED] = "CompilerCrashedError",
    [JITCORE_ERROR_TIME_LIMIT] = "TimeLimitError",
    [JITCORE_ERROR_CANCELLED] = "CancelledError",
    [JITCORE_ERROR_LIMIT] = "LimitError",
    [JITCORE_ERROR_OUT_OF_MEMORY] = "OutOfMemoryError",
    [JITCORE_ERROR_SYSTEM_FAILURE] = "SystemFailureError",
    [JITCORE_ERROR_CODE_LIMIT] = "CodeLimitError",
    [JITCORE_ERROR_INVALIDATED] = "InvalidatedError",
    [JITCORE_ERROR_STALE] = "StaleError",
    [JITCORE_ERROR_UNREADABLE_FRAME] = "UnreadableFrameError",
    [JITCORE_ERROR_INTERNAL] = "InternalError",
};
static VALUE classes[COUNT(names)];

VALUE error_class(uint32_t kind) { return classes[kind < COUNT(classes) ? kind : JITCORE_ERROR_NONE]; }

VALUE to_exception(const char *message) {
    return rb_exc_new_str(error_class(jitcore_error_kind(message)), rb_utf8_str_new_cstr(message));
}

void check(char *error) {
    if (!error) return;
    VALUE class = error_class(jitcore_error_kind(error));
    rb_exc_raise(rb_exc_new_str(class, take_string(error)));
}

void init_error(void) {
    for (size_t kind = 0; kind < COUNT(names); kind++) {
        VALUE parent = kind == JITCORE_ERROR_NONE ? rb_eStandardError : classes[JITCORE_ERROR_NONE];
        classes[kind] = rb_define_class_under(jitcore_module, names[kind], parent);
    }
}
