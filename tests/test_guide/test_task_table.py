"""What is written out for each call agrees with the table of tasks."""

import dataclasses
import inspect
import re
import typing
from importlib import import_module
from pathlib import Path

import pytest

import guide
from guide._cli.commands import COMMANDS
from guide._tasks import TASKS
from guide._tasks.task import Count, Samples
from guide._tasks.work import TextLimits
from targets.executor import Capabilities

ROOT = Path(__file__).parents[2]
INTERFACE = (ROOT / "guide/_varlink/org.optimizationguide.varlink").read_text()
METHODS = {
    name: [dict(re.findall(r"(\w+): ([^,\s]+)", fields)) for fields in sides]
    for name, *sides in re.findall(r"^method (\w+)\((.*?)\) -> \((.*?)\)", INTERFACE, re.M | re.S)
}
VARLINK_TYPES = {str: "string", int: "int", float: "float", bool: "bool", Count: "int"}
# Python callers give these beside the parameter that holds them on the socket.
CONVENIENCES = {"Run": {"lod"}}

each_task = pytest.mark.parametrize("task", TASKS, ids=lambda task: task.__name__)


def varlink_type(annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in VARLINK_TYPES:
        return VARLINK_TYPES[annotation]
    if type(None) in arguments:
        return f"?{varlink_type(arguments[0])}"
    if origin is typing.Annotated:
        return varlink_type(arguments[0])
    if origin is list:
        return f"[]{varlink_type(arguments[0])}"
    return annotation.__name__.removeprefix("Encoded")


def python_name(task):
    return re.sub(r"(?<=.)(?=[A-Z])", "_", task.__name__).lower()


def result_of(task):
    return typing.get_type_hints(task.read)["return"]


def test_the_interface_has_no_call_on_a_model_that_the_table_lacks():
    assert METHODS.keys() - {"GetStatus", "Watch"} == {task.__name__ for task in TASKS}


@each_task
def test_the_interface_gives_its_parameters_and_its_result(task):
    parameters, reply = METHODS[task.__name__]
    assert parameters == {
        field.name: varlink_type(field.type) for field in dataclasses.fields(task)
    }
    result = {field.name for field in dataclasses.fields(result_of(task))}
    assert reply.keys() == result - CONVENIENCES.get(task.__name__, set())
    assert result_of(task).__name__ in guide.__all__


@each_task
@pytest.mark.parametrize("kind", [guide.Client, guide.AsyncClient, guide.Model])
async def test_each_python_method_passes_on_every_parameter(task, kind):
    method = getattr(kind, python_name(task))
    names = {field.name for field in dataclasses.fields(task)}
    names -= {"target", "timeout_ms"} if kind is guide.Model else set()
    signature = inspect.signature(method)
    assert signature.parameters.keys() - {"self", *CONVENIENCES.get(task.__name__, ())} == names
    assert signature.return_annotation is result_of(task)

    class Recorder:
        def _ask(self, asked):
            return self.later(asked) if kind is guide.AsyncClient else asked

        async def later(self, asked):
            return asked

    given = {name: [] if name == "inputs" else [name] for name in names}
    asked = method(Recorder(), **given)
    asked = await asked if kind is guide.AsyncClient else asked
    assert type(asked) is task
    assert {name: getattr(asked, name) for name in names} == given


@each_task
def test_a_worker_can_answer_it(task):
    assert callable(import_module(f"guide._worker.answers.{task.answered_by}").answer)
    if not task.sample(Samples("some text", list)).can_do_with(Capabilities.__annotations__):
        assert task.needs in Capabilities.__annotations__
        assert callable(import_module(f"guide._worker.answers.{task.needs}").probe)


@each_task
def test_its_sample_is_one_item_that_a_model_may_see(task):
    work = task.sample(Samples("some text", list)).split(TextLimits(100))
    assert (len(work.items), len(work.costs), work.refusal) == (1, 1, None)


@each_task
def test_a_command_makes_the_call_and_the_manual_names_it(task):
    asking = (command.load() for command in COMMANDS if command.panel == "Asking")
    assert any(task in vars(inspect.getmodule(function)).values() for function in asking)
    assert f"{python_name(task)}(" in (ROOT / "docs/protocol.md").read_text()
