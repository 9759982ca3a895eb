inline long &counter() {
    static long count;
    return count;
}
template <class T> struct Each { static long value; };
template <class T> long Each<T>::value = 1;
void bump();
