#include <stdexcept>
long through(long (*)(long), long *);
static long fail(long n) { throw std::runtime_error(std::string(n, 'x')); }
extern "C" long entry() {
    long cleaned = 0;
    try {
        return through(fail, &cleaned);
    } catch (const std::runtime_error &error) {
        return std::string(error.what()).size() * 100 + cleaned;
    }
}
