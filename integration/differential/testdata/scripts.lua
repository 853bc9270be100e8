-- Replies
return {1, 2.9, -2.9, "a", true, false, {3, {}}, nil, 4}
return {KEYS[1], ARGV[1], ARGV[2], #KEYS, #ARGV}
return {ok = "fine\r\nreally"}
return {err = "MINE went wrong"}
return {err = "plain"}
return {1, {err = "ERR inside"}, 3}
return {double = 3.25}
return {big_number = "1234567999999999999999999999999999999"}
return {verbatim_string = {format = "md", string = "# title"}}
return {map = {a = 1}}
return {set = {a = true}}
return {1e100, 0/0, 2^53, -0}
redis.setresp(3); return {true, false}
return redis.error_reply("-CODE text")
return redis.error_reply("word")
return redis.error_reply(1)
return redis.status_reply("PONG")
return function() end
return cjson.null
return setmetatable({}, {__index = function() return 1 end})

-- Commands
return redis.call("SET", KEYS[1], 0.1)
return redis.call("GET", KEYS[1])
redis.call("SET", "n", 2^53); return redis.call("GET", "n")
redis.call("SET", "n", 1767225600123 * 4096); return redis.call("GET", "n")
return redis.call("LPUSH", KEYS[1], 1)
return redis.pcall("LPUSH", KEYS[1], 1)
return {pcall(redis.call, "LPUSH", KEYS[1], 1)}
return {xpcall(function() redis.call("LPUSH", KEYS[1], 1) end, function(e) return e.err end)}
return type(redis.call("GET", "missing"))
redis.setresp(3); return type(redis.call("GET", "missing"))
redis.call("HSET", "h", "a", 1); redis.setresp(3); return redis.call("HGETALL", "h").map.a
redis.call("SADD", "s", "a"); redis.setresp(3); return redis.call("SMEMBERS", "s")
redis.call("ZADD", "z", 1.5, "a", "inf", "b"); return redis.call("ZRANGE", "z", 0, -1, "WITHSCORES")
redis.setresp(3); return redis.call("MGET", "missing", "n")
return redis.call("PING")
return #redis.call("TIME")
return redis.call("PUBLISH", "c", "m")
return redis.call()
return redis.call("NOSUCH")
return redis.call("GET")
return redis.call("GET", {})
return redis.call("MULTI")
return redis.call("EVAL", "return 1", 0)
return redis.call("SUBSCRIBE", "c")
redis.call("SET", "kept", 1); error("after a write")
!GET|kept
redis.call("SELECT", 3); return redis.call("SET", "elsewhere", 1)
!GET|elsewhere
!EVAL_RO|return redis.call("DEL", "n")|0
!EVAL_RO|return redis.call("GET", "n")|0
!EVAL|return 1|-1
!EVAL|return 1|2|a
!EVAL|return 1|x
return {redis.sha1hex(""), redis.sha1hex("a"), redis.replicate_commands(), redis.REDIS_VERSION:sub(1, 2), redis.REDIS_VERSION_NUM >= 0x070200}
return redis.sha1hex()
redis.setresp(4)
redis.log(redis.LOG_DEBUG, "a", 1); return 1
redis.log(9, "a")
redis.set_repl(redis.REPL_ALL); return redis.acl_check_cmd("GET", "k")

-- The script cache, and flags
!SCRIPT|LOAD|return "loaded"
!EVALSHA|B534286061D4B9E4026607613B95C06C06015AE8|0
!SCRIPT|EXISTS|b534286061d4b9e4026607613b95c06c06015ae8|ffffffffffffffffffffffffffffffffffffffff|x
!SCRIPT|FLUSH|NOW
!SCRIPT|FLUSH
!EVALSHA|b534286061d4b9e4026607613b95c06c06015ae8|0
!SCRIPT|KILL
#!lua flags=no-writes⏎return redis.call("DEL", "n")
#!lua flags=allow-oom,no-cluster⏎error("on the second line")
#!lua flags=other⏎return 1
#!lua name=x⏎return 1
#!js⏎return 1
#!lua
!EVAL_RO|#!lua⏎return 1|0

-- Functions
!FUNCTION|LOAD|#!lua name=lib⏎local n = 10⏎redis.register_function{function_name = "get", description = "reads", flags = {"no-writes"}, callback = function(keys, args) return {n, redis.call("GET", keys[1]), args} end}
!FUNCTION|LIST|WITHCODE
!FUNCTION|LIST|LIBRARYNAME|x*
!FUNCTION|LIST|OTHER
!FUNCTION|STATS
!FCALL|get|1|key|a
!FCALL_RO|GET|1|key
!FCALL|get|x
!FCALL|other|0
!FUNCTION|LOAD|#!lua name=lib⏎redis.register_function("put", function() end)
!FUNCTION|LOAD|#!lua name=two⏎redis.register_function("get", function() end)
!FUNCTION|LOAD|#!lua name=two⏎redis.register_function("put", function(keys) return redis.call("LPUSH", keys[1], 1) end)
!FCALL_RO|put|1|key
!FCALL|put|1|key
!FUNCTION|LOAD|REPLACE|#!lua name=two⏎return 1
!FUNCTION|LOAD|#!lua name=bad-name⏎return 1
!FUNCTION|LOAD|#!js name=x⏎return 1
!FUNCTION|LOAD|#!lua⏎return 1
!FUNCTION|LOAD|return 1
!FUNCTION|LOAD|#!lua name=x⏎redis.register_function("f")
!FUNCTION|LOAD|#!lua name=x⏎redis.register_function("f", 1)
!FUNCTION|LOAD|#!lua name=x⏎redis.register_function{function_name = "f", callback = print}
!FLUSHALL
!FLUSHDB
!DBSIZE
!FCALL|put|1|key
!FUNCTION|DELETE|two
!FUNCTION|DELETE|two
!FUNCTION|RESTORE|not a dump at all
!FUNCTION|FLUSH
!FUNCTION|LIST

-- The sandbox
x = 1
return x
redis = nil
redis.call = nil
string.len = nil
rawset(_G, "x", 1)
setmetatable(_G, {})
getmetatable(_G).__index = nil
table.insert(cjson, 1)
return loadfile
return dofile
return print
return io
return require
return package
return debug
return loadstring("return 1 + 1")()
return loadstring("return x")  == nil

-- The language
local a, b = 1, 2; a, b = b, a; return {a, b}
local t, i = {}, 1; i, t[i] = i + 1, 20; return {i, t[1]}
local function f(...) return select("#", ...), ... end; return {f(), f(nil, nil), (f(1, 2)), f(1, 2)}
local n = 0; local function inc() n = n + 1 end; pcall(error); inc(); return n
local fs = {}; for i = 1, 3 do fs[i] = function() i = i + 1; return i end end; return {fs[1](), fs[1](), fs[3]()}
local f = 1; local f = function() return f end; return f()
local function f(n) if n == 0 then return "done" end; return f(n - 1) end; return f(300000)
local function f(n) if n == 0 then return 0 end; return 1 + f(n - 1) end; return f(10000)
local t = {}; t[50000000] = 1; t[1] = 2; return {#t, t[50000000]}
local t = {}; for i = 20, 1, -1 do t[i] = i end; return #t
local t = {1, 2, 3, a = 1, b = 2}; local n = 0; for k in pairs(t) do t[k] = nil; n = n + 1 end; return {n, next(t) == nil}
local t = {}; for i = 1, 100 do t["k" .. i] = i; t["k" .. (i - 5)] = nil end; local n = 0; for _, v in pairs(t) do n = n + v end; return n
local i = 0; repeat local done = i > 2; i = i + 1 until done; return i
local r = {}; for i = 10, 1, -4 do r[#r + 1] = i end; for i = 1, 0 do r[1] = 0 end; while true do break end; return r
return {7 % -3, -7 % 3, tostring(5.5 % 2), 2 ^ 10, "10" + 5, "0x10" * 1, 10 .. 20, -"2", "010" + 0}
return {1 < 2, "a" < "b", "a" <= "a", 1 == "1", not nil, nil or "or", false and 1, 1 and 2, "Z" < "a"}
return {tostring(1e15), tostring(1e14), tostring(123456789012345), tostring(0.1 + 0.2), tostring(1 / 3), tostring(1e100), tostring(1 / 0), tostring(-1e-5), 1767225600123 .. ""}
return {tonumber("1e3"), tonumber(" 12 "), tonumber("0x1F"), tonumber("z", 36), tonumber("11", 2), tonumber("") == nil, tonumber("1 2") == nil, tonumber("1_0") == nil, tonumber(nil) == nil}
local v = setmetatable({}, {__add = function() return 1 end, __concat = function() return 2 end, __call = function(_, x) return x end, __unm = function() return 4 end, __tostring = function() return "v" end}); return {v + 1, 1 .. v, v(3), -v, tostring(v)}
local m = {__eq = function() return true end, __lt = function() return true end}; local a, b = setmetatable({}, m), setmetatable({}, m); return {a == b, a < b, a <= b}
local log = {}; local t = setmetatable({}, {__newindex = log, __index = log}); t.a = 1; return {rawget(t, "a") == nil, t.a}
local o = {n = 1}; function o:add(k) return self.n + k end; function o.twice(k) return 2 * k end; return {o:add(2), o.twice(4), ("ab"):upper()}
return [[long⏎string]] .. "\65\t\"" .. '\0'
local t = nil; return t.a
local t = {}; return t.a.b
local t = {}; t.a()
local t = {}; t:m()
local u; return (function() return u + 1 end)()
return {} .. "a"
return 1 < "2"
return {} < {}
return #5
local t = {}; t[nil] = 1
for i = "a", 2 do end
error({err = "CODE from a table"})
error("plain", 0)
error()
local function f() error("up one", 2) end⏎f()
return {pcall(error, "x"), select(2, pcall(function() error("y") end))}
assert(false, "said")
assert(nil)
return {select(-1, "a", "b"), unpack({1, 2, 3}, 2)}
return unpack({}, 1, 1e6)
local co = coroutine.create(function(a) local b = coroutine.yield(a + 1); return b * 2 end); return {{coroutine.resume(co, 1)}, coroutine.status(co), {coroutine.resume(co, 4)}, coroutine.status(co), {coroutine.resume(co)}}
local n = 0; for v in coroutine.wrap(function() for i = 1, 3 do coroutine.yield(redis.call("INCR", "co")) end end) do n = n + v end; return n
return {coroutine.resume(coroutine.create(function() error("inside") end))}
coroutine.wrap(function() coroutine.yield() end)(); return 1

-- Libraries
return {("abc"):sub(2), ("abc"):sub(-2, -2), ("abc"):sub(0), ("abc"):sub(3, 2), ("ab"):rep(2), ("\255aB"):upper(), ("\200aB"):lower(), ("abc"):reverse(), ("abc"):byte(-1), string.char(0, 255)}
return string.format("%d %5d|%-5d|%05d %x %X %o %c %5.2f %e %g %g %s %5s|%.2s %q %% %i", 3.7, 1, 2, 3, 255, 255, 8, 65, 3.14159, 1234.5, 1e20, 0.1234567, 1.5, "é", "abc", 'a"\n', -2)
return {string.format("%d", 2^53), string.format("%.0f", 2^63), string.format("%x", -1), string.format("%.14g", 0.1), string.format("%+d", 1)}
return string.format("%d", "x")
return string.format("%y", 1)
return string.rep()
return {{("hello world"):find("o w")}, {("hello"):find("l+")}, {("a.b"):find(".", 1, true)}, {("abc"):find("(b)()")}, {("abc"):find("", 10)}, ("abc"):find("^b") == nil}
return {{("key:12:x"):match("^(%a+):(%d+)")}, ("  trim "):match("^%s*(.-)%s*$"), ("f(a(b)c)"):match("%b()"), ("THE (quick)"):match("%f[%a]%l+"), ("a]-"):match("[]-]+"), ("abab"):match("(ab)%1"), ("a"):match("b?a")}
local r = {}; for k, v in ("a=1, b=2"):gmatch("(%w+)=(%w+)") do r[#r + 1] = k .. v end; for e in ("ab"):gmatch("x*") do r[#r + 1] = e end; return r
return {{("hello"):gsub("l", "[%0]")}, {("abc"):gsub("", "-")}, {("abc"):gsub("%w", {a = 1, b = false})}, {("a b"):gsub("(%w)", function(c) return c:upper() end, 1)}, {("aa"):gsub("^a", "%%")}, {("abc"):gsub("b*", "x")}}
return ("a"):find("[a")
return ("a"):gsub("a", "%2")
return ("a"):match("(a")
local t = {3, 1, 2}; table.sort(t); table.insert(t, 4); table.insert(t, 1, 0); return {table.remove(t), table.remove(t, 1), table.concat(t, ","), table.getn(t), table.maxn({[9] = 1})}
local t = {"b", "c", "a"}; table.sort(t, function(a, b) return a > b end); return t
return table.concat({1, {}})
return {math.floor(-1.5), math.ceil(1.2), math.max(1, 3, 2), math.min(4, 2), math.abs(-3), math.fmod(-7, 3), math.sqrt(16), tostring(math.huge), math.pow(2, 8), math.modf(3.5)}
math.randomseed(7); return {math.random(1000), math.random(5, 9), tostring(math.random())}
return {bit.band(0xff, 0x0f, 7), bit.bor(1, 2), bit.bxor(3, 1), bit.bnot(0), bit.lshift(1, 31), bit.rshift(-1, 28), bit.arshift(-16, 2), bit.rol(1, 33), bit.tobit(2^32 + 1), bit.bswap(1), bit.tohex(255, -4), bit.band(1767225600123, 0xfff)}
return {cjson.encode({1, "a/\n\255\0", true, cjson.null, {}, {a = {0.1, 1e20}}}), cjson.encode({[1] = 1, [3] = 3}), cjson.encode({[2.5] = 1}), cjson.encode(1767225600123456)}
local v = cjson.decode(' {"a": [1, -2.5e1, null, "\\u00e9\\ud83d\\ude00\\n\255"], "b": {}} '); return {v.a[1], v.a[2], v.a[3] == cjson.null, v.a[4], next(v.b) == nil}
return cjson.encode({[1000] = 1})
return cjson.encode(0 / 0)
return cjson.encode(type)
local t = {}; t[1] = t; return cjson.encode(t)
return cjson.decode('{"a" 1}')
return cjson.decode('[1,]')
return cjson.decode('[1] x')
return cjson.decode('"\\x"')
return cjson.decode('')
return {cmsgpack.pack(1, -1, 200, -200, 70000, 2^40, -2^40, 1.5, 0.1, "a", ("x"):rep(40), true, nil), cmsgpack.pack({1, {a = 2}}, {}, {[2] = 1})}
return {cmsgpack.unpack(cmsgpack.pack(-129, 65536, -2^40, ("x"):rep(300), {1, {2}}, false))}
local t = cmsgpack.unpack("\147\1\192\3"); return {#t, t[2] == nil, t[3]}
local packed = cmsgpack.pack("a", "b", "c"); return {{cmsgpack.unpack_one(packed, 2)}, {cmsgpack.unpack_limit(packed, 5)}}
local t = {}; t[1] = t; return cmsgpack.pack(t)
return cmsgpack.unpack("\221\255\255\255\255")
return cmsgpack.unpack("\193")
return {struct.pack(">HI3<ls!4Bdc2", 1, 2, -3, "z", 5, 1.5, "abc"), struct.size("!8bd")}
return {struct.unpack(">hBc0s<f", struct.pack(">hBc0s<f", -2, 3, "abc", "z", 2))}
return struct.unpack("I", "a")

-- A stream that is named twice is left out once it has nothing more.
!XADD|twice|1-1|f|v
!XADD|twice|1-2|f|v
!XGROUP|CREATE|twice|g|0
!XREADGROUP|GROUP|g|c|COUNT|1|STREAMS|twice|twice|twice|>|>|>
