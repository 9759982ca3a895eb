/* With an archive of a thousand copies of member.c. */
long step_0(long);
long step_1000(long depth) { return depth; }
long entry(void) { return step_0(0); }
