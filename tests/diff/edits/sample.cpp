// Each «old¦new» is one edit that changes behaviour. What follows the first blank line may go in any order.
int out(int), other(int);
struct Guard { Guard(int); ~Guard(); };
struct Left { virtual int f(); virtual int g(); long pad; };
struct Right { virtual int h(); };
namespace { struct Mine {}; struct Yours {}; }
template <int N> [[gnu::noinline]] int times(int x) { return out(x) * N + «1¦2»; }

int guarded() { try { out(1); } catch («int¦long») { return 1; } return 0; }
int ordered() { try { out(2); } catch («Left &¦Right &») { return 1; } catch (...) { return 2; } return 0; }
int hidden() { try { out(3); } catch («Mine¦Yours») { return 1; } return 0; }
void raise_both(int x) { if (x) throw Mine(); throw Yours(); }
void raise_one() { throw «1¦1u»; }
int promised() «noexcept¦» { return out(4) + 1; }
int covered() { «out(5); try {¦try { out(5);» out(6); } catch (...) { return 1; } return 0; }
int cleaned() { Guard guard(«1¦2»); return other(7); }
struct Both : «public¦private» Left, Right { int «f¦g»() override; int h() override; }; int Both::h() { return 8; }
«Guard first(1), second(2);¦Guard second(2), first(1);»
int once() { «static¦thread_local» Guard guard(3); return 0; }
int instance(int x) { return times<3>(x) + times<5>(x) - times<«3¦5»>(x + 1); }
int (Left::*member)() = &Left::«f¦g»;
inline int &shared() { static int value = «9¦10»; return value; } int *reach() { return &shared(); }
