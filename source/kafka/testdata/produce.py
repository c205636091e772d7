"""Sends numbered messages with librdkafka, in transactions of which some are aborted.

It reads lines of a first number, a count and the topic's partitions, and answers each with a line once it is done.
An aborted message has a negative number.
"""
import json
import sys

from confluent_kafka import Producer

brokers, topic = sys.argv[1:]
producers = [
    Producer({"bootstrap.servers": brokers, "transactional.id": codec, "compression.type": codec, "linger.ms": 1, "log_level": 4})
    for codec in ("lz4", "zstd")
]
for p in producers:
    p.init_transactions(30)
kept, aborted = producers
known = 0

for turn, line in enumerate(sys.stdin):
    first, count, partitions = map(int, line.split())
    if partitions != known:
        known = partitions
        for p in producers:
            p.list_topics(topic, timeout=30)
    kept, aborted = aborted, kept
    writers = [(kept, 1), (aborted, -1)] if turn % 3 == 0 else [(kept, 1)]
    for p, _ in writers:
        p.begin_transaction()
    for n in range(first, first + count):
        for p, sign in writers:
            p.produce(topic, json.dumps({"id": sign * n}), partition=n % partitions)
            if n % 50 == 0:  # so that the two transactions interleave
                p.flush(30)
    kept.commit_transaction(30)
    if len(writers) > 1:
        aborted.flush(30)
        aborted.abort_transaction(30)
    print("done", flush=True)
