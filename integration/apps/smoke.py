"""Uses redis-py as an application would. The arguments are the URLs of three nodes."""

import pickle
import sys

import redis


def equal(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def connect(db, **options):
    return [redis.Redis.from_url(f"{url}/{db}", client_name="shop", **options) for url in sys.argv[1:]]


def sync(client):
    client.execute_command("SYSTEM", "SYNC", 0)


def application(a, b, c):
    names = sorted(f"item:{i}" for i in range(300))
    equal(a.set("text", "héllo", ex=1000, nx=True), True)
    for client in a, b, c:
        client.incrby("visits", 5)
    a.hset("user", mapping={"name": "n", "age": 1})
    b.sadd("tags", *names)
    c.zadd("board", {"x": 1.5, "y": float("inf")})
    with a.pipeline(transaction=False) as pipe:
        for name in names:
            pipe.set(name, "v")
        equal(pipe.execute(), [True] * 300)
    sync(a)

    equal(b.mget("text", "visits", "none"), ["héllo", "15", None])
    assert c.ttl("text") > 800
    equal(dict(b.hscan_iter("user")), {"name": "n", "age": "1"})
    equal(a.zrange("board", 0, -1, withscores=True), [("x", 1.5), ("y", float("inf"))])
    equal(sorted(c.scan_iter("item:*", count=20)), names)
    equal(sorted(c.sscan_iter("tags", count=20)), names)

    seen = []

    def double(pipe):
        seen.append(int(pipe.get("visits")))
        if len(seen) == 1:
            b.incr("visits")
            sync(b)
        pipe.multi()
        pipe.set("visits", 2 * seen[-1])

    a.transaction(double, "visits")
    equal((seen, a.get("visits")), ([15, 16], "32"))
    equal(a.client_info()["name"], "shop")
    assert "shop" in [client["name"] for client in a.client_list()]
    assert a.info("commandstats")["cmdstat_hset"]["calls"] > 0


def django_cache(a, b, c):
    """The commands of Django's cache back end: it stores integers bare, and pickles the rest."""
    a.set(":1:count", 10, ex=300)
    equal(a.set(":1:count", 0, ex=300, nx=True), None)
    a.pipeline().mset({":1:page": pickle.dumps([1, "é"])}).expire(":1:page", 300).execute()
    sync(a)
    equal((b.exists(":1:count"), b.incr(":1:count", 5), b.persist(":1:page")), (1, 15, True))
    sync(b)
    equal((c.get(":1:count"), pickle.loads(c.get(":1:page")), c.ttl(":1:page")), (b"15", [1, "é"], -1))
    assert c.ttl(":1:count") > 0
    equal(c.flushdb(), True)
    equal([client.mget(":1:count", ":1:page") for client in (a, b, c)], [[None, None]] * 3)


def rails_cache(a, b, c):
    """The commands of Rails's cache store, whose rate limiter sets the expiry only once."""
    a.set("app:raw", "7", px=300_000)
    for i, client in enumerate((a, b, c)):
        pipe = client.pipeline(transaction=False).incrby("app:rate", 1)
        equal(pipe.execute_command("EXPIRE", "app:rate", 300 * (i + 1), "NX").execute(), [i + 1, i == 0])
        sync(client)
    assert 0 < c.ttl("app:rate") <= 300
    equal((b.incrby("app:raw", 3), b.decrby("app:raw", 1)), (10, 9))
    equal(b.unlink(*b.scan_iter("app:*", count=1000)), 2)
    sync(b)
    equal(a.dbsize(), 0)


application(*connect(1, decode_responses=True))
django_cache(*connect(2))
rails_cache(*connect(3))
equal(connect(1)[0].exists("text"), 1)  # FLUSHDB spared the other databases
print("passed")
