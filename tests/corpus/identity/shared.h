// What has no home, so that the program and its shared library each bring a copy.
struct Thrown {};
struct Base { virtual ~Base() {} };
struct Derived : Base {};
template <class T> struct Tag { static const char id; };
template <class T> const char Tag<T>::id = 0;

void fail();
Base *make();
const char *tag();
