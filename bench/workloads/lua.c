/* With liblua5.4.a: an interpreter with many imports from libc and libm. */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
long entry(void) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    int failed = luaL_dostring(lua, "local sum = 0 for i = 1, 10 do sum = sum + math.floor(i ^ 2) end return sum");
    long sum = failed ? -1 : lua_tointeger(lua, -1);
    lua_close(lua);
    return sum;
}
