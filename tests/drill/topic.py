"""The verdict on a Kafka topic that has the writer's table."""

from drill.kafka_scene import line_of, term_of
from drill.record import Record
from drill.scene import expect
from drill.target import Target
from harness.kafka import Kafka


def judge_topic(kafka: Kafka, topic: str, record: Record) -> None:
    """Reads it anew at both isolation levels. The writer must be paused, and all be confirmed."""
    source = record.source_rows()
    for level in ("read_uncommitted", "read_committed"):
        target = Target()
        terms: dict[int, int] = {}
        for each in kafka.read_to_end(topic, level == "read_committed"):
            last, term = terms.get(each.partition, 0), term_of(each)
            expect(term >= last, f"term {term} follows term {last} on partition {each.partition}")
            terms[each.partition] = term
            target.take(line_of(each))
        expect(not target.lost_rows, f"{level} lacks {target.lost_rows} rows")
        expect(target.contents() == source, f"under {level}, a key does not end on its newest")
        record.note(f"Under {level}", f"keys end on their newest; {target.repeated_rows} repeats")
