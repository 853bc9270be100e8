"""What the programs of the job queues share; see queues_test.go."""
import itertools
import time


def note(path, job_id):
    with open(path, "a") as file:
        file.write(job_id + "\n")


def produce(enqueue, prefix, path):
    for n in itertools.count():
        job_id = prefix + str(n)
        try:
            enqueue(job_id)
            note(path, job_id)
        except Exception as error:  # it was not acknowledged, so it may run or not
            print(job_id, repr(error))
        time.sleep(0.05)


def eventually(check):
    """The test that runs the program has the deadline."""
    while not check():
        time.sleep(0.02)
