/* Lua 5.4 as one module. */
#define LUA_CORE
#define LUA_LIB
#define LUA_USE_POSIX
#include "lprefix.h"
#include "luaconf.h"

#include "lzio.c"
#include "lctype.c"
#include "lopcodes.c"
#include "lmem.c"
#include "lundump.c"
#include "ldump.c"
#include "lstate.c"
#include "lgc.c"
#include "llex.c"
#include "lcode.c"
#include "lparser.c"
#include "ldebug.c"
#include "lfunc.c"
#include "lobject.c"
#include "ltm.c"
#include "lstring.c"
#include "ltable.c"
#include "ldo.c"
#include "lvm.c"
#include "lapi.c"
#include "lauxlib.c"
#include "lbaselib.c"
#include "ldblib.c"
#include "liolib.c"
#include "lmathlib.c"
#include "loadlib.c"
#include "lcorolib.c"
#include "loslib.c"
#include "lstrlib.c"
#include "ltablib.c"
#include "lutf8lib.c"
#include "linit.c"

static const char script[] =
    "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end\n"
    "local words, sum = {}, 0\n"
    "for i = 1, 2000 do words[i] = string.format('%x', i * 2654435761 % 1000003) end\n"
    "table.sort(words)\n"
    "for i = 1, 50000 do sum = sum + i % 7 * #words[i % 2000 + 1] end\n"
    "return fib(20) + sum + #table.concat(words):gsub('a', 'bb')";

long entry(void) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    long sum = luaL_dostring(lua, script) ? -1 : lua_tointeger(lua, -1);
    lua_close(lua);
    return sum;
}
