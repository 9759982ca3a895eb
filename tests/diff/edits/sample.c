/* Each «old¦new» is one edit that changes behaviour. What follows the first blank line may go in any order. */
/* The lines marked "outside" use an address that lies outside its static array. */
#define KEEP __attribute__((noinline))
#ifdef __wasm__
#define ELF(...)
#else
#define ELF(...) __VA_ARGS__
#endif
#define START(name) __attribute__((constructor)) static void name(void) { puts(#name); }
#define ENTRY(name, value) __attribute__((used, section("entries"))) const int name = value;
int puts(const char *), out(int), other(int), take(const void *);
static int left(int), right(int);
static int north[4], south[4], middle[4], hits, misses;
static const int odd[4] = {1, 3, 5, «7¦9»}, even[4] = {2, 4, 6, 8}, square[4] = {0, 1, 4, 9};
extern int optional(void) «¦__attribute__((weak))»;
extern int limit_of_all, maybe «__attribute__((weak))¦»;
extern __thread int outer, «inner¦inner __asm__("innermost")»;
struct pair { long first, second; };
static struct pair origin = {1, 2};

int *top(void) { return «north¦south» + 4; } /* outside */
int *base(void) { return «north + 4¦north»; } /* outside */
int biased(long i) { return «north¦south»[i - 1]; } /* outside */
int far_biased(long c) { return «odd¦even»[c - '0']; } /* outside */
int lookup(long i) { return «even¦square»[i - 1] + odd[i]; } /* outside */
int share(void) { return take(middle) + take(north) + take(south) + take(odd) + take(even) + take(square); }
int count(int x) { if (x) hits++; else misses++; return 0; }
int tally(void) { return «hits¦misses»; }
int field(void) { return take(&origin.«second¦first»); }
KEEP static int left(int x) { return out(x) * «3¦7»; }
KEEP static int right(int x) { return «out¦other»(x) * 5; }
int both(int x) { return «left(x) - right¦right(x) - left»(x + 1); }
int tail(int x) { return «left¦right»(x + 2); }
int greet(void) { return puts("«hello¦hellp», world, at a length that gets a string aligned") + 1; }
int part(void) { return puts("goodbye«¦!»") + puts("«¦ »"); }
int suffix(void) { return puts("«bye¦dbye»"); }
int embedded(void) { return take("one\0«two¦twp»\0«¦\0»"); }
int wide(void) { return take(L"wid«e¦f»") + take(u"half«¦s»"); }
double scale(double x) { return x * «1.2345¦1.2346» + «6.5¦-6.5»; }
float narrow(float x) { return x * «0.1f¦0.2f»; }
int pick(int x) { switch (x) { case «0¦6»: return out(7); «case 1: return other(9) + 1; case 2:¦case 2: return other(9) + 1; case 1:» return out(11) * 2; case 3: return other(x) - 4; case 4: return out(13) ^ 5; case 5: return puts("five"); } return 0; }
int value(int x) { switch (x) { case 0: return 17; case 1: return «4¦5»; case 2: return 90; case 3: return -3; case 4: return «0¦1»; } return 2; }
const char *word(int x) { switch (x) { case 0: return «"nil"; case 1: return "one"¦"one"; case 1: return "nil"»; case 2: return "«pair¦brace»"; case 3: return "many"; } return 0; }
int spell(void) { return puts("nil") + puts("one") + puts("pair"); }
int prime(int x) { static const int primes[] = {2, 3, 5, 7, 11, «13¦14»«¦, 0»}; return primes[x]; }
const char *item(int x) { const char *const items[] = {"a", "b", "«c¦d»"«¦, 0»}; return items[x]; }
int digit(int x) { const char digits[] = {9, 8, 7, 6, 5, 4, 3, 2, 1, 9, 8, 7, 6, 5, 4, 3, 2, 1«¦, 0»}; return digits[x]; }
int copied(void) { long local[9] = {1, 2, 3, 4, 5, 6, 7, 8, «0¦1»}; return take(local); }
int serial(void) { static int next = «1¦2»; return next++; }
int again(void) { «static¦static __thread» int next; return next++; }
const char *names[] = {«"first", "second"¦"second", "first"»}; int limit = «42¦43»;
char buffer[«100¦101»]; «const¦» int fixed = 5;
int (*handlers[])(int) = {«left, right¦right, left», «out¦other»};
int *cursor = &limit_of_all + «0¦1»;
char *edge = (char *)(«north¦south» + 4); /* outside */
int probe(void) { return optional() + maybe; }
«¦__attribute__((weak))» int replaceable(void) { return 11; }
«¦static __attribute__((used))» int exported(void) { return 12; }
ELF(«¦__attribute__((visibility("hidden")))» int seen(void) { return 13; })
ELF(«¦__attribute__((visibility("protected")))» int shielded = 14;)
ELF(int aim(void) { return 15; } int miss(void) { return 16; } int nickname(void) __attribute__((alias("«aim¦miss»")));)
ELF(static __thread int mine = «1¦2», yours = 3; int own(int x) { mine += x; yours -= x; return «mine¦yours»; })
ELF(int foreign(void) { return «outer¦inner» + inner; })
__attribute__((constructor(«200¦400»))) static void early(void) { out(1); } __attribute__((constructor(300))) static void late(void) { out(2); }
__attribute__((«constructor¦destructor»)) static void sometime(void) { out(3); }
«START(a) START(b)¦START(b) START(a)»
«ENTRY(c, 1) ENTRY(d, 2)¦ENTRY(d, 2) ENTRY(c, 1)»
__attribute__((section("«here¦there»"))) int placed = 1;
ELF(int jump(int x) { static void *const labels[] = {«&&a, &&b¦&&b, &&a», &&c}; goto *labels[x]; a: return out(1); b: return other(2); c: return 3; })
