#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>

long entry(void) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    int failed = luaL_dostring(lua, "local t = {} for w in ('b c a'):gmatch('%a') do t[#t + 1] = w end table.sort(t) "
                                    "io.write(table.concat(t), ' ', math.sin(1), '\\n') print(pcall(error, 'caught')) "
                                    "return coroutine.wrap(function() coroutine.yield(42) end)()");
    long result = failed ? -1 : lua_tointeger(lua, -1);
    lua_close(lua);
    return result;
}
