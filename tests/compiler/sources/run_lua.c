#include <lauxlib.h>
#include <lualib.h>

static const char script[] =
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end print(fib(20))\n"
    "local t = {} for i = 1, 20000 do t[i] = i * 7919 % 10007 - 5000 end table.sort(t) print(t[1000], #t)\n"
    "local s = 0.0 for i = 1, 20000 do s = s + math.sqrt(i) // 0.3 % 7.5 + i ^ -1.5 end print(('%a'):format(s))\n"
    "local text = table.concat(t, 'x') print(#text, select(2, text:gsub('(%d)%1x', '%0')), text:find('-?99+'))\n"
    "print(math.mininteger // -1, -7 % 3, 1 << 63 >> 2, 2^53 | 1, 1e308 * 10, 2^63 < math.maxinteger, tonumber('0x.8p1'))\n"
    "print(string.unpack('>i3<dz', string.pack('>i3<dz', -70000, 0.1, utf8.char(955))))\n"
    "print(pcall(error, 'boom')) print(load('return +')) print(load(string.dump(function(x) return x * 2 end))(21))\n"
    "local next = coroutine.wrap(function(a) while true do a = select(2, pcall(coroutine.yield, a * 2)) end end)\n"
    "print(next(1), next(5)) math.randomseed(7) print(math.random(1 << 40), math.random())\n"
    "local gone = 0 collectgarbage('generational')\n"
    "for i = 1, 5000 do setmetatable({}, {__gc = function() gone = gone + 1 end}) end collectgarbage() print(gone)\n";

long entry(void) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    if (luaL_dostring(lua, script)) __builtin_trap();
    lua_close(lua);
    return 0;
}
