from typing import Self

from guide._results import EntitiesResult, Entity, from_json
from guide._tasks.task import NO_TARGET, Reply, Samples, Task
from guide._tasks.work import TextLimits, Work, joined_lists, one_text


class FindEntities(Task[EntitiesResult]):
    """The names in all of a text, in their order."""

    needs = answered_by = "entities"

    target: str
    text: str

    def split(self, limits: TextLimits) -> Work:
        work = one_text(self.text, limits, {})
        work.in_steps_by = self.answered_by
        return work

    def join(self, answers: list[bytes], work: Work) -> bytes:
        return b'"entities":%b' % joined_lists(answers)

    @staticmethod
    def read(reply: Reply) -> EntitiesResult:
        entities = [from_json(Entity, each) for each in reply["entities"]]
        return from_json(EntitiesResult, reply | {"entities": entities})

    @classmethod
    def sample(cls, given: Samples) -> Self:
        return cls(NO_TARGET, given.text)
