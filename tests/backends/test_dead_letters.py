import pytest

from wakeful.backends.aws.queue import encode
from wakeful.backends.aws.stack import Stack
from wakeful.ports.table import Key, Put


@pytest.mark.xdist_group("emulator")
@pytest.mark.parametrize(("aws", "table"), [("aws", "aws")], indirect=True)
@pytest.mark.parametrize("dead", ["DeadLetters", "WakeDeadLetters"], ids=["shared", "not upgraded"])
def test_a_dead_letter_goes_back_to_the_queue_of_its_row(aws, name, table, dead):
    sqs, row = aws.of("sqs"), Key("run#1", "due")
    urls = {
        each: sqs.create_queue(QueueName=f"{name}-{each}")["QueueUrl"]
        for each in (dead, "WakeQueue", "ChatQueue")
    }
    stack = Stack(aws, name, "CREATE_COMPLETE", {}, {}, urls, {})
    table.write([Put(row, {"queue": "wake"})])
    for body in (encode(row), encode(Key("run#done", "due")), "{"):
        sqs.send_message(QueueUrl=urls[dead], MessageBody=body)

    assert (stack.dead_letters(), stack.redrive(table), stack.dead_letters()) == (3, 1, 0)
    assert [m["Body"] for m in sqs.receive_message(QueueUrl=urls["WakeQueue"])["Messages"]] == [encode(row)]
    assert not sqs.receive_message(QueueUrl=urls["ChatQueue"]).get("Messages")
