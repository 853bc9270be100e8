import asyncio
import sys

from channels_redis.core import RedisChannelLayer
from channels_redis.pubsub import RedisPubSubChannelLayer
from redis import Redis


async def exercise(kind):
    a, b, c = layers = [kind(hosts=[url]) for url in sys.argv[1:]]
    members = [(layer, await layer.new_channel()) for layer in layers]
    for layer, channel in members:
        await layer.group_add("room", channel)

    async def hear(layer, channel, count):
        return [(await layer.receive(channel))["n"] for _ in range(count)]

    # The pub/sub layer does not wait for its SUBSCRIBE to be answered.
    while kind is RedisPubSubChannelLayer and observer.pubsub_numsub("asgi__group__room")[0][1] < 3:
        await asyncio.sleep(0.02)

    listening = asyncio.gather(*(hear(layer, channel, 5) for layer, channel in members))
    for n in range(5):
        await b.group_send("room", {"type": "chat", "n": n})
    assert await listening == [[0, 1, 2, 3, 4]] * 3
    await a.send(members[2][1], {"type": "direct", "n": 9})
    assert await hear(*members[2], 1) == [9]
    await c.group_discard("room", members[2][1])
    for layer in layers:
        await flush(layer)


async def flush(layer):
    # The pub/sub layer cancels its receiver and waits for it. If redis-py's own timeout
    # fires at that instant it swallows the cancellation, so that has to be repeated.
    flushing = asyncio.ensure_future(layer.flush())
    while isinstance(layer, RedisPubSubChannelLayer) and not (await asyncio.wait([flushing], timeout=1))[0]:
        flushing.cancel()
    await flushing


async def main():
    await exercise(RedisChannelLayer)
    await exercise(RedisPubSubChannelLayer)
    print("passed")


observer = Redis.from_url(sys.argv[2])
asyncio.run(main())
