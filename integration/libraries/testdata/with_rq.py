import datetime
import os
import sys

from redis import Redis
from rq import Queue, SimpleWorker, Worker
from rq.registry import FailedJobRegistry, FinishedJobRegistry, ScheduledJobRegistry
from rq.scheduler import RQScheduler

import jobs


def run(job_id):
    jobs.note(os.environ["RAN"], job_id)


def features(urls):
    producer, worker, observer = (Queue(connection=Redis.from_url(url)) for url in urls)
    first = producer.enqueue("operator.add", 2, 3)
    second = producer.enqueue("operator.mul", 4, 5, depends_on=first)
    broken = producer.enqueue("operator.truediv", 1, 0)
    later = producer.enqueue_in(datetime.timedelta(seconds=-1), "operator.neg", 7)
    assert observer.job_ids == [first.id, broken.id] and ScheduledJobRegistry(queue=observer).count == 1

    scheduler = RQScheduler([worker], worker.connection)
    assert scheduler.acquire_locks() and not RQScheduler([observer], observer.connection).acquire_locks()
    scheduler.enqueue_scheduled_jobs()
    Worker([worker], connection=worker.connection).work(burst=True, logging_level="CRITICAL")

    assert [observer.fetch_job(job.id).result for job in (first, second, later)] == [5, 20, -7]
    assert FailedJobRegistry(queue=observer).get_job_ids() == [broken.id]
    assert "ZeroDivisionError" in observer.fetch_job(broken.id).exc_info
    assert FinishedJobRegistry(queue=observer).count == 3 and observer.is_empty()
    print("passed")


if __name__ == "__main__":
    if sys.argv[1] == "work":
        os.environ["RAN"] = sys.argv[3]
        connection = Redis.from_url(sys.argv[2])
        SimpleWorker(["default"], connection=connection).work(logging_level="WARNING")
    elif sys.argv[1] == "produce":
        queue = Queue(connection=Redis.from_url(sys.argv[2]))
        jobs.produce(lambda job_id: queue.enqueue("with_rq.run", job_id), *sys.argv[3:])
    else:
        features(sys.argv[1:])
