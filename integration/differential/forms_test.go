package differential

// forms is what the generator sends. A word in capitals stands for itself, and
// any other for a word from its pool. (x) is x one to four times, [x] is x or
// nothing, and {x|y} is up to three of these, in any order and perhaps repeated.
// A form that is here twice is sent twice as often.
var forms = []string{
	"GET string", "SET string value", "SET counter integer", "SET counter float", "SETNX string value",
	"SET string value {NX|XX|GET|KEEPTTL|EX life|PX life|EXAT second|PXAT millisecond}",
	"SET key value {NX|XX|GET|KEEPTTL|EX life|PX life|EXAT second|PXAT millisecond}",
	"SETEX string life value", "PSETEX string life value", "GETSET string value", "GETDEL string",
	"GETEX string {PERSIST|EX life|PX life|EXAT second|PXAT millisecond}",
	"MGET (key)", "MSET (string value)", "MSETNX (string value)", "APPEND string value", "APPEND counter index", "STRLEN string",
	"GETRANGE string index index", "SETRANGE string index value", "GET counter",
	"INCR counter", "DECR counter", "INCRBY counter integer", "DECRBY counter integer", "INCRBYFLOAT counter float", "INCRBYFLOAT string float",

	"DEL (key)", "UNLINK key", "EXISTS (key)", "TOUCH (key)", "TYPE key", "RENAME key key", "RENAMENX key key",
	"COPY key key {REPLACE|DB db}", "KEYS pattern", "SCAN cursor {MATCH pattern|COUNT count|TYPE type}", "RANDOMKEY", "DBSIZE",
	"EXPIRE key life {NX|XX|GT|LT}", "PEXPIRE key life {NX|XX|GT|LT}",
	"EXPIREAT key second {NX|XX|GT|LT}", "PEXPIREAT key millisecond {NX|XX|GT|LT}",
	"PERSIST key", "TTL key", "PTTL key", "EXPIRETIME key", "PEXPIRETIME key",

	"HSET hash (member value)", "HSET hash (member integer)", "HMSET hash (member float)", "HSETNX hash member value",
	"HGET hash member", "HMGET hash (member)", "HGETALL hash", "HKEYS hash", "HVALS hash", "HDEL hash (member)",
	"HEXISTS hash member", "HLEN hash", "HSTRLEN hash member", "HINCRBY hash member integer", "HINCRBYFLOAT hash member float",
	"HSCAN hash cursor {MATCH pattern|COUNT count}", "HRANDFIELD hash", "HRANDFIELD hash index [WITHVALUES]",

	"SADD set (member)", "SADD set (member)", "SADD set (index)", "SREM set (member)", "SMEMBERS set", "SISMEMBER set member",
	"SMISMEMBER set (member)", "SCARD set", "SPOP set [count]", "SRANDMEMBER set [index]", "SMOVE set set member",
	"SSCAN set cursor {MATCH pattern|COUNT count}", "SUNION (set)", "SINTER (set)", "SDIFF (set)",
	"SUNIONSTORE set (set)", "SINTERSTORE set (set)", "SDIFFSTORE set (set)",
	"SINTERCARD 2 set set {LIMIT count}", "SINTERCARD count (set) {LIMIT count}",

	"ZADD zset (float member)", "ZADD zset (index member)", "ZADD zset {NX|XX|GT|LT|CH|INCR} (float member)",
	"ZADD zset {NX|XX|GT|LT|CH} INCR float member", "ZADD level (0 member)", "ZADD level (0 member)",
	"ZINCRBY zset float member", "ZREM zset (member)", "ZSCORE zset member", "ZMSCORE zset (member)", "ZCARD zset",
	"ZCOUNT zset score score", "ZLEXCOUNT level name name", "ZRANK zset member", "ZREVRANK zset member",
	"ZRANGE zset index index {REV|WITHSCORES}", "ZRANGE zset index index {BYSCORE|BYLEX|REV|WITHSCORES|LIMIT index index}",
	"ZRANGE zset score score BYSCORE {REV|WITHSCORES|LIMIT index index}", "ZRANGE level name name BYLEX {REV|LIMIT index index}",
	"ZRANGESTORE zset zset index index {REV|WITHSCORES|LIMIT index index}",
	"ZRANGESTORE zset zset score score BYSCORE {REV|LIMIT index index}", "ZRANGESTORE zset level name name BYLEX {REV|LIMIT index index}",
	"ZREVRANGE zset index index [WITHSCORES]",
	"ZRANGEBYSCORE zset score score {WITHSCORES|LIMIT index index}", "ZREVRANGEBYSCORE zset score score {WITHSCORES|LIMIT index index}",
	"ZRANGEBYLEX level name name {LIMIT index index}", "ZREVRANGEBYLEX level name name {LIMIT index index}",
	"ZREMRANGEBYRANK zset index index", "ZREMRANGEBYSCORE zset score score", "ZREMRANGEBYLEX level name name",
	"ZPOPMIN zset [count]", "ZPOPMAX zset [count]", "ZSCAN zset cursor {MATCH pattern|COUNT count}",
	"ZRANDMEMBER zset", "ZRANDMEMBER zset index [WITHSCORES]",
	"ZMPOP 2 zset zset extreme [COUNT count]", "ZMPOP count (zset) extreme {COUNT count}", "BZMPOP timeout 2 zset zset extreme [COUNT count]",
	"BZPOPMIN (zset) timeout", "BZPOPMAX (zset) timeout",

	"LPUSH list (member)", "RPUSH list (member)", "LPUSH list (value)", "RPUSH list (member)", "LPUSHX list (member)", "RPUSHX list (member)",
	"LPOP list [count]", "RPOP list [count]", "LMPOP 2 list list side [COUNT count]", "LMPOP count (list) side {COUNT count}",
	"LMOVE list list side side", "RPOPLPUSH list list", "LLEN list", "LRANGE list index index", "LINDEX list index",
	"LPOS list member {RANK index|COUNT count|MAXLEN count}", "LSET list index value", "LREM list index member", "LTRIM list index index",
	"LINSERT list BEFORE member member", "LINSERT list AFTER member member", "LINSERT list AFTER member member",
	"BLPOP (list) timeout", "BRPOP (list) timeout", "BLMOVE list list side side timeout", "BRPOPLPUSH list list timeout",
	"BLMPOP timeout 2 list list side [COUNT count]",

	"XADD stream newid (member value)", "XADD stream newid (member value)", "XADD stream newid member member", "XADD stream newid member member",
	"XADD stream {NOMKSTREAM|MAXLEN count|MAXLEN = count|MINID id|LIMIT count} newid (member value)",
	"XTRIM stream {MAXLEN count|MINID id|MINID = id|LIMIT count}", "XDEL stream (id)", "XLEN stream",
	"XSETID stream newid {ENTRIESADDED count|MAXDELETEDID id}", "XRANGE stream bound bound {COUNT count}", "XREVRANGE stream bound bound {COUNT count}",
	"XREAD {COUNT count} STREAMS stream id", "XREAD {COUNT count|NOACK} STREAMS stream stream start start",
	"XGROUP CREATE stream group start {MKSTREAM|ENTRIESREAD index}", "XGROUP CREATE stream group 0", "XGROUP SETID stream group start [ENTRIESREAD index]",
	"XGROUP DESTROY stream group", "XGROUP CREATECONSUMER stream group consumer", "XGROUP DELCONSUMER stream group consumer",
	"XREADGROUP GROUP group consumer {COUNT count|NOACK} STREAMS stream >", "XREADGROUP GROUP group consumer [COUNT 2] STREAMS stream >",
	"XREADGROUP GROUP group consumer {COUNT count} STREAMS stream stream start start", "XREADGROUP GROUP group consumer STREAMS stream 0",
	"XACK stream group (id)", "XPENDING stream group", "XPENDING stream group [IDLE idle] bound bound count [consumer]",
	"XCLAIM stream group consumer idle (id) {FORCE|JUSTID|RETRYCOUNT index|LASTID id}", "XCLAIM stream group consumer 0 id", "XGROUP CREATE stream group 0 MKSTREAM", "XAUTOCLAIM stream group consumer idle bound {COUNT count|JUSTID}",
	"XINFO STREAM stream", "XINFO STREAM stream FULL [COUNT count]", "XINFO GROUPS stream", "XINFO CONSUMERS stream group",

	"SUBSTR string index index", "LCS string string {LEN|IDX|WITHMATCHLEN|MINMATCHLEN index}", "LCS counter counter IDX {WITHMATCHLEN|MINMATCHLEN count}",
	"SET string sentence", "MOVE key db", "OBJECT ENCODING key", "OBJECT REFCOUNT hash", "HSCAN hash cursor NOVALUES {MATCH pattern|COUNT count}",
	"ZRANK zset member WITHSCORE", "ZREVRANK zset member WITHSCORE",

	"ZUNION 2 zset zset {WEIGHTS float float|AGGREGATE aggregate|WITHSCORES}", "ZUNION 3 zset set level {AGGREGATE aggregate} WITHSCORES",
	"ZINTER 2 zset zset {WEIGHTS float float|AGGREGATE aggregate|WITHSCORES}", "ZINTER 3 zset set level {WEIGHTS float float float} WITHSCORES",
	"ZDIFF 2 zset level [WITHSCORES]", "ZDIFF count (set) {WITHSCORES|AGGREGATE aggregate}", "ZINTERCARD 2 zset level {LIMIT count|WITHSCORES}",
	"ZUNIONSTORE zset 2 zset set {WEIGHTS float float|AGGREGATE aggregate|WITHSCORES}", "ZDIFFSTORE zset 2 zset set",
	"ZINTERSTORE zset 2 zset level {WEIGHTS float float|AGGREGATE aggregate}", "ZINTERSTORE zset count (zset)",

	"RPUSH numbers (digit)", "RPUSH numbers (digit)", "SORT numbers {DESC|ASC|LIMIT index index|BY lookup|GET lookup|STORE list}",
	"SORT_RO numbers {DESC|ALPHA|LIMIT index index|BY lookup|GET lookup|STORE list}", "SORT numbers BY lookup (GET lookup)",
	"SORT key {ALPHA|DESC|LIMIT index index|BY lookup|GET lookup}", "SORT key ALPHA [DESC] STORE list", "SORT set BY nosort STORE list",

	"GEOADD places (longitude latitude member)", "GEOADD places (longitude latitude numbered)", "GEOADD places {NX|XX|CH} (longitude latitude member)",
	"GEOPOS places (member)", "GEOHASH places (member)", "GEODIST places member member [unit]",
	"GEOSEARCH places FROMLONLAT longitude latitude BYRADIUS length unit {ASC|DESC|COUNT count|ANY|WITHDIST|WITHHASH|WITHCOORD}",
	"GEOSEARCH places FROMMEMBER member BYBOX length length unit {ASC|DESC|COUNT count ANY|WITHDIST|WITHHASH|WITHCOORD}",
	"GEOSEARCH places {FROMMEMBER member|FROMLONLAT longitude latitude} {BYRADIUS length unit|BYBOX length length unit|STOREDIST}",
	"GEOSEARCHSTORE places places FROMLONLAT longitude latitude BYBOX length length unit {DESC|COUNT count|STOREDIST|WITHDIST}",
	"GEORADIUS places longitude latitude length unit {ASC|COUNT count|WITHDIST|STORE places|STOREDIST zset}",
	"GEORADIUS_RO places longitude latitude length unit {DESC|WITHCOORD|STORE places}",
	"GEORADIUSBYMEMBER places member length unit {ASC|WITHHASH|STORE places}", "GEORADIUSBYMEMBER_RO places member length unit {COUNT count|WITHDIST}",

	"SETBIT string offset bit", "SETBIT counter count bit", "GETBIT string offset", "BITCOUNT string", "BITCOUNT string index index {BYTE|BIT}",
	"BITPOS string bit [index]", "BITPOS string bit index index {BYTE|BIT}", "BITOP operation string (string)", "BITOP NOT string counter",
	"BITFIELD string {GET width offset|SET width offset integer|INCRBY width offset integer|OVERFLOW overflow}",
	"BITFIELD string OVERFLOW overflow (INCRBY width offset integer)", "BITFIELD string OVERFLOW overflow (SET width offset integer)",
	"BITFIELD_RO string {GET width offset|GET width offset|SET width offset integer|OVERFLOW overflow}",

	"HEXPIRE hash life [condition] FIELDS 2 member member", "HPEXPIRE hash life [condition] FIELDS 1 member",
	"HEXPIREAT hash second [condition] FIELDS 2 member member", "HPEXPIREAT hash millisecond {condition} FIELDS count (member)",
	"HPEXPIREAT hash millisecond FIELDS 1 member", "HPTTL hash FIELDS 2 member member",
	"HPERSIST hash FIELDS 2 member member", "HTTL hash FIELDS 2 member member", "HPTTL hash FIELDS count (member)",
	"HEXPIRETIME hash FIELDS 2 member member", "HPEXPIRETIME hash FIELDS 2 member member",

	// A HyperLogLog's bytes may differ, so no command that reads strings gets these keys; see sketchBytes.
	"PFADD sketch (value)", "PFADD sketch [numbered]", "PFCOUNT (sketch)", "PFMERGE (sketch)", "PFCOUNT key", "DEL sketch",

	"EVAL script 1 key value", "EVAL_RO script 1 key value", "EVAL script index key value",
}

// valkeyForms are the commands and options that Redis 7.4 does not have, and some to give them keys.
var valkeyForms = []string{
	"SET string member IFEQ member {GET|KEEPTTL|EX life|NX|XX}", "SET string member {XX|GET|IFEQ member}", "DELIFEQ string member", "GET string",
	"SET string digit IFEQ digit [GET]", "SET string digit", "DELIFEQ string digit", "TTL string", "DEL key", "HGETALL hash",
	"HSETEX hash {NX|XX|FNX|FXX} [EX life] FIELDS 2 member value member value", "HSETEX hash [KEEPTTL] FIELDS 1 member value",
	"HSETEX hash {KEEPTTL|PX life|EXAT second|PXAT millisecond} FIELDS 1 member value", "HGETDEL hash FIELDS 2 member member",
	"HGETEX hash {PERSIST|EX life|PX life|EXAT second|PXAT millisecond} FIELDS 2 member member", "HGETDEL hash FIELDS count (member)",
}

var onlyInValkey = []string{"DELIFEQ", "HGETEX", "HSETEX", "HGETDEL"}

// strays are sent now and then, in or out of a transaction.
var strays = []string{
	"MULTI", "EXEC", "EXEC", "DISCARD", "WATCH (key)", "UNWATCH", "SELECT db", "SELECT 0", "SELECT 0", "SWAPDB db db", "PING [value]", "ECHO value", "NOSUCH (value)",
}

var flushes = []string{"FLUSHDB {SYNC|ASYNC}", "FLUSHALL {SYNC|ASYNC}"}

// bulkForms take a collection past its packed form and past 512 elements, and back.
// Here (x) is hundreds of times.
var bulkForms = []string{
	"HSET hash (numbered index)", "SADD set (numbered)", "ZADD zset (index numbered)", "ZADD level (0 numbered)",
	"HDEL hash (numbered)", "SREM set (numbered)", "ZREM zset (numbered)", "ZREM level (numbered)",
	"PFADD sketch (numbered)", "LPUSH list (numbered)", "RPUSH list (numbered)",
}

// scripts use KEYS[1] and ARGV[1].
var scripts = []string{
	"return redis.call('GET', KEYS[1])", "return {redis.pcall('INCR', KEYS[1]), redis.call('TYPE', KEYS[1])}",
	"redis.call('RPUSH', 'q1', ARGV[1]); return redis.call('LRANGE', KEYS[1], 0, 3)",
	"redis.call('SET', 's1', ARGV[1]); redis.call('HINCRBY', KEYS[1], 'a', ARGV[1])",
	"redis.setresp(3); return {redis.call('ZSCORE', KEYS[1], 'a'), redis.call('ZRANGE', 'l1', 0, 1, 'WITHSCORES')}",
	"redis.call('SELECT', 1); return redis.call('APPEND', KEYS[1], tostring(tonumber(ARGV[1]) or #ARGV[1]))",
	"local n = 0; for _, k in ipairs(redis.call('KEYS', 'n*')) do n = n + redis.call('EXISTS', k) end; return {n, redis.call('DBSIZE')}",
	"for i = 1, 40000 do local _ = i end; return redis.call('LMOVE', 'q2', KEYS[1], 'LEFT', 'RIGHT')",
}
