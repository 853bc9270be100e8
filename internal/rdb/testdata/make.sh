#!/bin/sh
# Has a real server save the same keys in each of its encodings, for the tests of the reader.
# Usage: make.sh SERVER PORT FILE
set -e
"$1" --bind 127.0.0.1 --port "$2" --save '' --dir "$PWD" --dbfilename "$3" >/dev/null &
until redis-cli -p "$2" ping >/dev/null 2>&1; do sleep 0.1; done
long=$(printf 'ab%.0s' $(seq 50))
numbers='0 12 13 -1 127 128 -4096 4096 -32768 32768 -8388608 8388608 -2147483648 2147483648 -9223372036854775808'
# A server that lacks one of the last commands refuses it.
redis-cli -p "$2" >/dev/null <<END
SET string text
SET number -70000
SET long $long
PEXPIREAT long 4000000000000
RPUSH list $numbers "" $long
SADD integers 1 -2 70000
SADD set a
SADD wide-set $long
ZADD zset -inf low 1.5 middle 3 high
ZADD wide-zset 1e-300 $long
HSET hash a 1 b two
HSET wide-hash a $long
XADD stream 1-5 a 1
XADD stream 2-1 a 2
XADD stream 3-0 b 3 c 4
XGROUP CREATE stream workers 0
XREADGROUP GROUP workers ann COUNT 2 STREAMS stream >
XCLAIM stream workers bob 0 2-1 RETRYCOUNT 7
XDEL stream 2-1
SELECT 3
HSET fields a 1 b 2
HSET wide-fields a $long b 2 c 3
HPEXPIREAT fields 4000000000001 FIELDS 1 a
HPEXPIREAT wide-fields 4000000000002 FIELDS 1 a
HPEXPIREAT wide-fields 4000000000009 FIELDS 1 c
FUNCTION LOAD "#!lua name=lib\nredis.register_function('one', function() return 1 end)"
SHUTDOWN SAVE
END
wait
