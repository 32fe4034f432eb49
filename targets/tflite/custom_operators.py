"""Words the refusal of a graph whose operators LiteRT lacks. LiteRT names only the first."""

from targets.delegates import names_in
from targets.errors import InvalidModel
from targets.executor import LoadOptions
from targets.tflite.format.model_file import ModelFile

_SIGNS = ("custom op", "Select TensorFlow op")
_IN_LITERT = {"AudioSpectrogram", "Mfcc", "NumericVerify", "TFLite_Detection_PostProcess"}
_MOST_NAMED = 12


def is_missing_operator(error: BaseException | None) -> bool:
    return any(sign in str(error) for sign in _SIGNS)


def explained(refusal: InvalidModel, model: ModelFile, options: LoadOptions) -> InvalidModel:
    """`refusal` is that of `select_kernels`."""
    if not is_missing_operator(refusal.__cause__) or not (names := _custom_operators(model)):
        return refusal
    listed = ", ".join(name[:60] for name in names[:_MOST_NAMED])
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    cause = f"it needs custom operators that LiteRT does not have: {listed}{more}."
    if options.delegate_library or "npu" in names_in(options.delegate):
        return InvalidModel(f"{cause} {refusal}")  # That says why the delegate did not take them.
    if model.is_a_browsers:
        return InvalidModel(f"{cause} Only the browser that it was made for can run it.")
    return InvalidModel(
        f"{cause} Use a model with built-in operators only, or set delegate_library if you have "
        "a delegate that runs these."
    )


def _custom_operators(model: ModelFile) -> list[str]:
    from targets.tflite.writer.source import SourceModel, operator_kind

    names = {
        operator_kind(graph, operator)
        for graph in SourceModel.parse(model.file.read()).graphs
        for operator in graph.operators
        if graph.kind(operator) == "CUSTOM"
    }
    return sorted(names - _IN_LITERT)
