import sys

from celery import Celery, chord
from celery.contrib.testing.worker import start_worker

import jobs


def application(broker, backend=None, ran=None):
    app = Celery("tasks", broker=broker, backend=backend, set_as_current=True)

    @app.task(name="add", shared=False)
    def add(a, b):
        return a + b

    @app.task(name="total", shared=False)
    def total(numbers):
        return sum(numbers)

    @app.task(name="run", shared=False)
    def run(job_id):
        jobs.note(ran, job_id)

    return app


def features(urls):
    with start_worker(application(urls[0], urls[1]), perform_ping_check=False, shutdown_timeout=60):
        app = application(urls[1], urls[2])
        assert app.send_task("add", (2, 3)).get() == 5
        assert app.send_task("add", (1, 1), countdown=0.2).get() == 2
        assert isinstance(app.send_task("add", (1, "a")).get(propagate=False), TypeError)
        assert chord([app.signature("add", (n, n)) for n in range(5)], app=app)(app.signature("total")).get() == 20
        jobs.eventually(lambda: app.control.ping(timeout=0.5, limit=1))
    print("passed")


if sys.argv[1] == "work":
    application(sys.argv[2], ran=sys.argv[3]).worker_main(["--quiet", "worker", "--pool=solo", "--prefetch-multiplier=1", "--without-mingle", "--without-gossip"])
elif sys.argv[1] == "produce":
    producer = application(sys.argv[2])
    jobs.produce(lambda job_id: producer.send_task("run", (job_id,)), *sys.argv[3:])
else:
    features(sys.argv[1:])
