/* Thread-locals of each kind: exported and private, initialised and zeroed. */
_Thread_local long seed = 70;
static _Thread_local long history[8];
static _Thread_local unsigned recorded;
void record(long value) { history[recorded++ % 8] = value; }
long entry(void) {
    record(seed++);
    record(6);
    return history[0] + history[1] + seed - 70;
}
