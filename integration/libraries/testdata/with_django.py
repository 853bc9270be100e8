import sys
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings

settings.configure(CACHES={name: {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": url} for name, url in zip(["default", "b", "c"], sys.argv[1:])})

from django.core.cache import caches  # noqa: E402

a, b, c = caches["default"], caches["b"], caches["c"]

a.set("page", {"title": "one"}, timeout=600)
assert b.get("page") == {"title": "one"} and 0 < c.ttl("page") <= 600
assert not b.add("page", 2) and b.add("other", 2)
assert c.persist("page") and a.ttl("page") is None and a.touch("page", 60)
a.set_many({"user:1": 1, "user:2": 2})
assert c.get_many(["user:1", "user:2", "user:3"]) == {"user:1": 1, "user:2": 2}
assert sorted(b.keys("user:*")) == ["user:1", "user:2"] and b.delete_pattern("user:*") == 2 and not c.has_key("user:1")

a.set("hits", 0)
a.set("guarded", 0)


def use(name):
    cache, numbers = caches[name], []
    for _ in range(10):
        numbers.append(cache.incr("hits"))
        with cache.lock("lock", timeout=600, sleep=0.005):
            cache.set("guarded", cache.get("guarded") + 1)
    return numbers


with ThreadPoolExecutor() as pool:
    assert sorted(sum(pool.map(use, ["default", "b", "c"]), [])) == list(range(1, 31))
assert a.get("guarded") == 30
print("passed")
