#include "call.h"

#include <ruby/thread.h>
#include <stdatomic.h>

#include "convert.h"
#include "fiber.h"

static VALUE defer_all;

typedef struct {
    Call *call;
    void (*work)(Call *, void *);
    void *data;
} Job;

/* Whether an interrupt may end this native thread's job, and whether one has come from another thread or a signal. */
static _Thread_local bool is_interruptible;
static _Thread_local atomic_bool is_interrupted;

static void *do_work(void *data) {
    Job *job = data;
    job->work(job->call, job->data);
    return NULL;
}

static void pass(void *unused) {
    (void)unused;
    rb_thread_schedule();
}

/* A thread that holds the GVL may be waiting for a module whose supplier or constructor needs it. */
static bool should_stop(void *unused) {
    if (ruby_native_thread_p() && ruby_thread_has_gvl_p()) return !call_back(pass, unused);
    return is_interruptible && is_interrupted;
}

void call_allow_cancelling(void) { jitcore_set_cancel_check(should_stop, NULL); }

static void *do_interruptible_work(void *job) {
    call_allow_cancelling();
    is_interruptible = true;
    do_work(job);
    is_interruptible = false;
    return NULL;
}

static void interrupt(void *flag) { *(atomic_bool *)flag = true; }

/* Only with the GVL can Ruby tell whether an interrupt raises. If it does not, as with most traps, the work is done again,
 * and this time to its end, so that frequent signals cannot starve it. */
static void work_until_interrupted(Job *job) {
    is_interrupted = false;
    rb_nogvl(do_interruptible_work, job, interrupt, (void *)&is_interrupted, RB_NOGVL_UBF_ASYNC_SAFE);
    if (jitcore_error_kind(job->call->error) != JITCORE_ERROR_CANCELLED) return;
    jitcore_string_dispose(job->call->error);
    job->call->error = NULL;
    rb_thread_call_without_gvl(do_work, job, NULL, NULL);
}

static VALUE work_without_gvl(RB_BLOCK_CALL_FUNC_ARGLIST(unused, job)) {
    (void)unused, (void)argc, (void)argv, (void)blockarg;
    rb_thread_call_without_gvl(do_work, (void *)job, NULL, NULL);
    return Qnil;
}

/* Ruby delivers interrupts as a callback gives the GVL up again, where nothing can catch them. Other threads can defer
 * theirs, but the main thread cannot defer a signal's trap. */
static VALUE start(VALUE job) {
    const Call *call = ((Job *)job)->call;
    /* A constructor may make this call from inside another. */
    is_interruptible = false;
    if (!call->is_long || (call->calls_back && rb_thread_current() == rb_thread_main())) do_work((void *)job);
    else if (!call->calls_back) work_until_interrupted((Job *)job);
    else rb_block_call(rb_cThread, rb_intern("handle_interrupt"), 1, &defer_all, work_without_gvl, job);
    return Qnil;
}

/* `stack_end` is NULL unless the job enters machine code. */
static void run(Job *job, const void *stack_end) {
    Call *call = job->call;
    Fiber *fiber = call->fiber = fiber_current();
    if (call->handle) fiber_hold(fiber, call->handle);
    bool enters_code = stack_end && !fiber->stack_end;
    if (enters_code) fiber_enter_code(fiber, stack_end);
    Call *outer = fiber->call;
    fiber->call = call;
    int state;
    rb_protect(start, (VALUE)job, &state);
    fiber->call = outer;
    if (enters_code) fiber_leave_code(fiber);
    if (state) call->state = state, call->thrown = rb_errinfo();
}

void call_run(Call *call, void (*work)(Call *, void *), void *data) { run(&(Job){call, work, data}, NULL); }

static bool is_exception(VALUE thrown) {
    return RB_TYPE_P(thrown, T_OBJECT) && RTEST(rb_obj_is_kind_of(thrown, rb_eException));
}

void call_finish(Call *call) {
    if (call->result && (call->state || call->error)) handle_close(call->result, NULL);
    if (call->handle) fiber_release_innermost(call->fiber);
    if (!call->state) {
        check(call->error);
        return;
    }
    jitcore_string_dispose(call->error);
    if (rb_errinfo() == call->thrown) rb_jump_tag(call->state);
    if (is_exception(call->thrown)) rb_exc_raise(call->thrown);
    rb_raise(rb_eLocalJumpError, "a jump out of a callback was overtaken by other Ruby code");
}

typedef struct {
    void (*body)(void *);
    void *data;
    bool finished;
} Callback;

static VALUE run_body(VALUE data) {
    Callback *callback = (Callback *)data;
    callback->body(callback->data);
    rb_thread_check_ints();
    callback->finished = true;
    return Qnil;
}

static VALUE report(VALUE thrown) {
    if (!is_exception(thrown)) thrown = rb_str_new_cstr("a jump");
    rb_warn("jitcore: no Ruby caller can receive %+" PRIsVALUE " from a callback", thrown);
    return Qnil;
}

static void *protect(void *callback) {
#ifdef HAVE_RB_THREAD_LOCK_NATIVE_THREAD
    /* jitcore's frames below this one belong to their native thread. */
    rb_thread_lock_native_thread();
#endif
    Fiber *fiber = fiber_find();
    Call *call = fiber ? fiber->call : NULL;
    if (call && call->state) return NULL;
    int state;
    if (call) fiber->call = NULL;
    rb_protect(run_body, (VALUE)callback, &state);
    if (call) fiber->call = call;
    if (state && call) {
        call->state = state;
        call->thrown = rb_errinfo();
    } else if (state) {
        rb_protect(report, rb_errinfo(), &state);
        rb_set_errinfo(Qnil);
    }
    return NULL;
}

bool call_back(void (*body)(void *), void *data) {
    Callback callback = {body, data, false};
    if (!ruby_native_thread_p()) return false;
    if (ruby_thread_has_gvl_p()) protect(&callback);
    else rb_thread_call_with_gvl(protect, &callback);
    return callback.finished;
}

typedef struct {
    const VALUE *resolver;
    const char *name;
    uint64_t *address;
    bool found;
} Question;

static void ask(void *data) {
    Question *question = data;
    VALUE name = rb_utf8_str_new_cstr(question->name);
    VALUE answer = rb_funcall(*question->resolver, rb_intern("call"), 1, name);
    question->found = RTEST(answer);
    if (question->found) *question->address = to_u64(answer, "the resolver's address");
}

bool call_resolver(const VALUE *resolver, const char *name, uint64_t *address) {
    Question question = {resolver, name, address, false};
    return call_back(ask, &question) && question.found;
}

enum { MOST_ARGUMENTS = 6 };

typedef struct {
    uint64_t address, arguments[MOST_ARGUMENTS], result;
} Code;

static void enter_code(Call *call, void *data) {
    (void)call;
    Code *code = data;
    const uint64_t *a = code->arguments;
    uint64_t (*function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) = (void *)code->address;
    code->result = function(a[0], a[1], a[2], a[3], a[4], a[5]);
}

uint64_t call_code(Handle *handle, uint64_t address, int argc, const VALUE *argv, bool as_objects) {
    rb_check_arity(argc, 0, MOST_ARGUMENTS);
    Code code = {.address = address};
    for (int i = 0; i < argc; i++) code.arguments[i] = as_objects ? argv[i] : to_word(argv[i], "an argument");
    Call call = {.handle = handle};
    run(&(Job){&call, enter_code, &code}, &code + 1);
    call_finish(&call);
    return code.result;
}

void init_call(void) {
    defer_all = rb_hash_new();
    rb_gc_register_mark_object(defer_all);
    rb_hash_aset(defer_all, rb_cObject, ID2SYM(rb_intern("never")));
}
